"""Builds the runtime jars, which carry Python and its packages, and the wheels that carry the JNI library."""
