"""Types, errors and other plain definitions that every layer shares."""
