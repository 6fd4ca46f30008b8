import sys
from pathlib import Path

# As its scripts do. `packaging` cannot be a package: it would hide the library of that name.
sys.path.insert(0, str(Path(__file__).parents[2] / "packaging"))

collect_ignore = ["installed"]  # They need finished installers: packaging/smoke.py runs them.
