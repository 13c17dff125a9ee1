"""A room of learners over SSH: the gateway, the seats and the lecturer's view."""
