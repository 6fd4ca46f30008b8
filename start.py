#!/usr/bin/env python3
"""Install Midthought into .venv where needed, then run it. `--help` lists the options."""

# Old Pythons must be able to parse this file, so the work is in packaging/bootstrap.
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "Midthought needs Python 3.11 or newer, and this is Python "
        + sys.version.split()[0]
        + ".\nRun start.py with a newer one, such as `python3.12 start.py`, or on Windows"
        " `py -3.12 start.py`."
    )

if __name__ == "__main__":
    from pathlib import Path

    root = Path(__file__).resolve().parent
    sys.path[:0] = [str(root / "packaging"), str(root)]

    from bootstrap.main import main

    sys.exit(main(sys.argv[1:]))
