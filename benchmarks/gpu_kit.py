"""Packs what the GPU check needs on an x86-64 Linux machine that has no network.

    python benchmarks/gpu_kit.py [--python 3.12] [--engine WHEEL] [FOLDER]

The kit holds wheels, and either an engine that was built for that machine or the source of one.
Packing needs the test environment and a network. Unpacking needs only the standard library.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "gpu-check"
"""Kept between runs, so that a build that was cut short goes on where it stopped."""
LIMIT = 55 * 2**20
"""With the checkout, it stays below 64 MB."""
ENGINE, SOURCE, PYTHON = "llama-cpp-python", "engine.tar.xz", "python-version"
PACKAGES = (
    *("diskcache", "gguf", "hypothesis", "jinja2", "msgspec", "numpy", "platformdirs", "psutil"),
    *("huggingface-hub", "pytest", "rapidfuzz", "regex", "typing-extensions"),
)
PLATFORMS = ("manylinux2014", "manylinux_2_17", "manylinux_2_27", "manylinux_2_28")
UNUSED_SOURCE = {"benches", "docs", "examples", "media", "models", "tests"}
DEFINES = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_CUDA_ARCHITECTURES": "native",
    "BUILD_SHARED_LIBS": "ON",
    # The server's web page would be downloaded.
    **dict.fromkeys(("LLAMA_BUILD_UI", "LLAMA_USE_PREBUILT_UI", "LLAMA_OPENSSL"), "OFF"),
    **dict.fromkeys(("LLAMA_BUILD_APP", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_TESTS"), "OFF"),
}


class KitError(Exception):
    pass


def pack(kit: Path, python: str, engine: Path | None) -> None:
    if kit.exists() and any(kit.iterdir()):
        raise KitError(f"{kit} is not empty.")
    pip = (sys.executable, "-m", "pip", "--quiet")
    target = [f"--platform={platform}_x86_64" for platform in PLATFORMS]
    target += [f"--python-version={python}", "--only-binary=:all:"]
    constraints = ROOT / "packaging" / "constraints.txt"
    run(*pip, "download", *target, "--constraint", constraints, "--dest", kit, *PACKAGES)
    # The checkout's code is what runs, but the command line reads its version from the wheel.
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", kit, ROOT)
    if engine:
        shutil.copy(engine, kit)
    else:
        pack_source(kit / SOURCE)
    (kit / PYTHON).write_text(python)
    size = sum(file.stat().st_size for file in kit.iterdir())
    print(f"Packed {size / 2**20:.0f} MB into {kit}")
    if size > LIMIT:
        print("Together with the checkout, that may be over 64 MB.")


def pack_source(target: Path) -> None:
    """The bindings and llama.cpp, without the vocabularies and pictures that make up most of it."""
    sys.path.insert(0, str(ROOT))
    from tests.tools.llama_source import download

    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(download(version(ENGINE), Path(scratch))) as source,
        tarfile.open(target, "w:xz", preset=2) as packed,
    ):
        for member in filter(tarfile.TarInfo.isfile, source):
            # A long name is also in a header of its own, which would overrule the new one.
            member.name, member.pax_headers = member.name.partition("/")[2], {}
            match member.name.split("/"):
                case ["vendor", "llama.cpp", part, *_] if part in UNUSED_SOURCE or part[0] == ".":
                    pass
                case ["PKG-INFO"] | ["llama_cpp", *_] | ["vendor", "llama.cpp", *_]:
                    packed.addfile(member, source.extractfile(member))


def unpack(kit: Path, cuda: bool) -> tuple[Path, Path | None]:
    """A Python that has all that the check needs, and llama-server if it was built."""
    if not (kit / PYTHON).is_file():
        raise KitError(f"{kit} is not a kit. Make one with: python benchmarks/gpu_kit.py")
    running = "{}.{}".format(*sys.version_info)
    if (packed := (kit / PYTHON).read_text()) != running:
        raise KitError(f"The kit is for Python {packed}. Pack it with --python {running}.")
    environment = WORK / "environment"
    venv.create(environment, clear=True, symlinks=True)
    packages = environment / "lib" / f"python{running}" / "site-packages"
    for wheel in kit.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(packages)
    server = build_engine(kit / SOURCE, packages, cuda) if (kit / SOURCE).exists() else None
    return environment / "bin" / "python", server


def build_engine(archive: Path, packages: Path, cuda: bool) -> Path:
    source, build = WORK / "source", WORK / ("cuda" if cuda else "cpu")
    with tarfile.open(archive) as packed:  # The files keep their times, so nothing compiles twice.
        packed.extractall(source, filter="data")
    defines = DEFINES | {"GGML_CUDA": "ON" if cuda else "OFF"}
    options = [f"-D{name}={value}" for name, value in defines.items()]
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    run("cmake", "-S", source / "vendor" / "llama.cpp", "-B", build, "-G", "Ninja", *options)
    run("cmake", "--build", build, "--target", "llama-server", "llama-bench")
    shutil.copytree(source / "llama_cpp", packages / "llama_cpp")
    (packages / "llama_cpp" / "lib").symlink_to(build / "bin")
    (record := packages / "llama_cpp_python.dist-info").mkdir()
    shutil.copy(source / "PKG-INFO", record / "METADATA")
    return build / "bin" / "llama-server"


def run(*command: object) -> None:
    words = list(map(str, command))
    try:
        subprocess.run(words, check=True)
    except FileNotFoundError:
        raise KitError(f"{words[0]} is not installed.") from None
    except subprocess.CalledProcessError:
        raise KitError(f"This failed, for the reason above: {shlex.join(words)}") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build" / "gpu-kit")
    parser.add_argument("--python", default="3.12", help="The version on the other machine.")
    parser.add_argument("--engine", type=Path, metavar="WHEEL", help=f"A build of {ENGINE}.")
    options = parser.parse_args()
    try:
        pack(options.folder, options.python, options.engine)
    except (KitError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
