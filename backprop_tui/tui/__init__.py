"""The Textual app: keys in, changed cells out."""
