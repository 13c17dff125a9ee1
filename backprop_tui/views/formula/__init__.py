"""The views of a formula."""
