"""Studying replies: their probabilities, running them again, and experiments."""
