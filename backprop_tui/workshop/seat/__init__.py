"""One learner's process."""
