"""What a model of text writes, and what it makes of a prompt."""
