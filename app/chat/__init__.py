"""Plain data: the tree of turns, replies, and the edits on them."""
