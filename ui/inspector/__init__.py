"""The side panel with the settings and the prompt."""
