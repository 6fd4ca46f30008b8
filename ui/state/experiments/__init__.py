"""Experiments: the list of them, the one in view, and those that run."""
