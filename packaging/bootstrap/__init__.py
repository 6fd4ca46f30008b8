"""The set-up behind start.py. It runs before anything is installed: standard library only."""
