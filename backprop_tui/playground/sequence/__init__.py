"""The sequence lab: sentences, and the gradient's way back through them."""
