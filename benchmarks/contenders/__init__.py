"""Those that `edit_loop.py` times. Each gives seconds by the name of the work."""
