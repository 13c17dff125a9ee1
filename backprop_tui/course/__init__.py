"""Lessons, questions, goals and progress."""
