"""What can be done to a turn. The Reply menu and the buttons on a turn both come from this list."""

from enum import Enum


class Command(Enum):
    CONTINUE = ("Continue", "Ctrl+G")
    ANSWER_NOW = ("Answer now", "Ctrl+Shift+A")
    ENLARGE_CONTEXT = ("Enlarge the context", "")
    LEAVE_OUT = ("Leave out earlier turns", "")
    RETRY = ("Retry", "Ctrl+R")
    NEW_ANSWER = ("New answer", "Ctrl+Shift+R")
    SAMPLE = ("Sample alternatives", "Ctrl+E")
    EXPERIMENT = ("Experiment from here…", "")
    DECIDED = ("Where was the answer decided?", "")
    REPLAY = ("Replay", "")
    DETAILS = ("How it was generated", "")
    EDIT = ("Edit", "F2")
    CONTINUE_FROM_HERE = ("Continue from here", "Ctrl+Return; Ctrl+Enter")
    SAVE = ("Save", "Ctrl+S")
    CANCEL = ("Cancel", "Shift+Esc")
    PREVIOUS_BRANCH = ("Previous branch", "Alt+Left")
    NEXT_BRANCH = ("Next branch", "Alt+Right")
    COMPARE = ("Compare", "Ctrl+D")
    STAR = ("Star or unstar", "Ctrl+Shift+S")
    NOTE = ("Note…", "")
    DELETE_BRANCH = ("Delete this branch", "")
    COPY = ("Copy", "Ctrl+Shift+C")
    COPY_REASONING = ("Copy reasoning", "")
    FOLD = ("Fold or unfold reasoning", "Ctrl+Shift+F")

    def __init__(self, text: str, shortcuts: str) -> None:
        self.text = text
        self.shortcuts = shortcuts
