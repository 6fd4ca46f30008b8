"""Everything but the window. Nothing in this package imports Qt."""
