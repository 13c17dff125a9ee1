"""The views of a model whose rows are pictures."""
