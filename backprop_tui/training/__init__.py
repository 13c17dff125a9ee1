"""Descent: a problem, the optimizers, a run and its history, and what can be said of them."""
