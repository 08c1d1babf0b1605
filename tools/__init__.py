"""Generators of source files."""
