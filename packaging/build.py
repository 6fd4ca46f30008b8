"""Build the installers for one system into dist/. docs/releasing.md says what it needs."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from bootstrap.console import SetupError, say
from release import cuda, debian, editions, freezing, nsis, outputs
from release.target import Target, add_target_options, chosen_editions, emptied
from release.tools import Tools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_target_options(parser)
    parser.add_argument(
        "--gpus",
        nargs="+",
        type=cuda.capability,
        default=cuda.RTX_20_TO_50,
        metavar="CAPABILITY",
        help="the compute capabilities that the CUDA edition is compiled for; "
        f"by default {' '.join(cuda.RTX_20_TO_50)}, which is RTX 20 to RTX 50",
    )
    parser.add_argument(
        "--folder-only", action="store_true", help="stop at the one-folder app, before compressing"
    )
    options = parser.parse_args()
    target = Target(options.system)
    wanted = chosen_editions(target, options.edition)
    target.require_programs()

    tools = Tools.prepare(emptied(target.work) / "build.log")
    frozen = freezing.freeze(tools, target)
    for edition in wanted:
        folder = editions.assemble(tools, target, frozen, edition, options.gpus)
        say(f"Made {folder}")
        if options.folder_only:
            continue
        if target.windows:
            outputs.publish(nsis.installer(tools, target, edition, folder), edition)
        else:
            outputs.publish(debian.package(tools, target, edition, folder), edition)
            outputs.publish(outputs.archive(tools, target, edition, folder), edition)


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))
