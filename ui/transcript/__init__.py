"""The turns of a chat."""
