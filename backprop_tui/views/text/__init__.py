"""The views of a model of text."""
