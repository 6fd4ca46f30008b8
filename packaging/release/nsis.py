"""The Windows installer."""

from pathlib import Path

from release import contents, licences
from release.target import HERE, VERSION, Target
from release.tools import Tools


def installer(tools: Tools, target: Target, edition: str, folder: Path) -> Path:
    file = target.output(edition, "-setup.exe")
    defines = {
        "VERSION": VERSION,
        "EDITION": edition.upper(),
        "FOLDER": folder,
        "LIBRARY_FOLDER": contents.LIBRARY_FOLDER,
        "LICENCES": licences.FILE_NAME,
        "OUTPUT": file,
    }
    tools.run(
        f"Packing {file.name}",
        *("makensis", "-V2", "-WX", *(f"-D{name}={value}" for name, value in defines.items())),
        HERE / "windows" / "installer.nsi",
    )
    return file
