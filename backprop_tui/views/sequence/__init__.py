"""What the sequence lab shows."""
