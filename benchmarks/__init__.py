"""Measurements beside other programs, in the same run. `python -m benchmarks` prints them."""
