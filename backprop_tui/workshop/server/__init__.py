"""The server: who gets in, who is seated, and what the room remembers."""
