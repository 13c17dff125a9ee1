"""Text as numbers: a file or generated lines, its alphabet, and its windows."""
