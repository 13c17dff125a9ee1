"""A room of learners over SSH: the gateway, the seats and the lecturer's view."""

LOGGER = __name__
"""The name of the log that the lecturer reads."""
