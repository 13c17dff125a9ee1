"""Experiments as files: the format, its reader and writer, and the built-in library."""
