"""The formula lab: its walk, its landscape, its commands and its facts."""
