"""The package works when installed the ordinary ways, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from bootstrap.environment import Environment
from bootstrap.project import ROOT

PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")

pytestmark = pytest.mark.skipif(
    not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a git checkout"
)


def run(*command, cwd):
    # Inside a git hook, GIT_DIR would turn these commands on the real repository.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))}
    result = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path / "repository"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false")
    git = ["git", *(part for setting in settings for part in ("-c", setting))]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Test"]):
        run(*git, *arguments, cwd=folder)
    return folder


def built_wheel(repository):
    run(*PIP, "wheel", *OFFLINE, repository, cwd=repository.parent)
    [wheel] = repository.parent.glob("midthought-*.whl")
    return wheel


def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_installed_package_runs_outside_the_checkout(tmp_path, repository, source, monkeypatch):
    scratch = Environment(tmp_path / "environment")
    venv.create(scratch.folder, symlinks=sys.platform != "win32")
    # This lends the engine and the other dependencies. It does not lend the editable install,
    # because Python ignores the .pth files of a folder that a .pth file names.
    (scratch.site_packages / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    install = ("install", *OFFLINE, "--ignore-installed", source(repository))
    run(scratch.python, "-m", "pip", *install, cwd=tmp_path)
    repository.rename(tmp_path / "gone")
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(tmp_path / "home"))

    assert "sample-think.gguf" in run(scratch.program("midthought-cli"), "doctor", cwd=tmp_path)
    script = "import resources; print(resources.SAMPLE_THINK)"
    assert run(scratch.python, "-c", script, cwd=tmp_path).startswith(str(scratch.site_packages))
    assert scratch.program("midthought").exists()
