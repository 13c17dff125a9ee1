"""The learner's own autograd engine: a Python file that is filled in stage by stage."""
