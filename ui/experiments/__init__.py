"""Setting up an experiment, and its page of results."""
