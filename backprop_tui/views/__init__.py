"""State and a size in, cells out. Nothing here knows Textual or changes a run."""
