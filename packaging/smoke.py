"""Install what build.py put into dist/, use it as a person would, and remove it."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from bootstrap.console import SetupError
from bootstrap.project import ROOT
from release.interpreter import interpreter_for
from release.target import (
    CACHE,
    HERE,
    Target,
    add_target_options,
    chosen_editions,
    emptied,
    require,
)
from release.tools import Tools, cached

_CHECKS = ROOT / "tests" / "packaging" / "installed"
_DEBIAN = "bookworm"
# Without access control, for the user in the Debian root.
_VIRTUAL_SCREEN = ["xvfb-run", "--auto-servernum", "--server-args=-ac -screen 0 1400x900x24"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    add_target_options(parser)
    options, for_pytest = parser.parse_known_args()
    target = Target(options.system)
    editions = chosen_editions(target, options.edition)
    screen = [] if sys.platform == "win32" else _VIRTUAL_SCREEN
    require(*screen[:1])

    work = emptied(target.work.with_name(f"{target.system}-smoke"))
    tools = Tools.prepare(work / "smoke.log")
    python = interpreter_for(tools, target)
    runner = python.install("Installing pytest", work / "runner", "pytest")
    arguments: list[str | Path] = [_CHECKS / f"check_{target.system}.py", *for_pytest]
    arguments += [f"--edition={edition}" for edition in editions]
    if not target.windows:
        arguments.append(f"--debian-root={_debian_root(tools)}")
    command, variables = python.command([runner, HERE.parent, ROOT], "-m", "pytest", *arguments)
    return subprocess.call([*screen, *command], env={**os.environ, **variables})


def _debian_root(tools: Tools) -> Path:
    require("cc", "debootstrap", "unshare", "xdotool")
    if sys.platform != "win32" and os.geteuid() != 0:
        raise SetupError("The package is installed into a Debian of its own, which needs sudo.")

    def fill(folder: Path) -> None:
        tools.run("Making a clean Debian", "debootstrap", "--variant=minbase", _DEBIAN, folder)

    return cached(CACHE / "debian", fill, _DEBIAN)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(str(error))
