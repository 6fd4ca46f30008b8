import os
import sys

import pytest
from bootstrap.console import SetupError, read_progress, run_step


@pytest.mark.parametrize(
    ("output", "progress"),
    [
        ("  [7/86] c++ -c a.cpp\n  [8/86] c++ -c b.cpp\n  warning: unused\n", "compiling 8 of 86"),
        ("  [ 45%] Building CXX object\n", "compiling 45%"),
        ("Progress 12000000 of 400500000\n", "downloading 12 of 400 MB"),
        ("Collecting numpy>=2 (from midthought)\n", "fetching numpy"),
        ("nothing of note\n", None),
    ],
)
def test_progress_is_read_from_the_tools_output(output, progress):
    assert read_progress(output) == progress


def test_terminal_shows_progress_while_a_command_runs(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    script = "import time; print('[3/9] c++', flush=True); time.sleep(1)"
    run_step("Building", [sys.executable, "-c", script], tmp_path / "log", os.environ)
    shown = capsys.readouterr()
    assert "\rBuilding: compiling 3 of 9 (0:0" in shown.err
    assert shown.out == ""


def test_failure_shows_the_compilers_error_however_much_follows(tmp_path):
    script = "print('a.cpp:1:1: error: the cause', *range(100), sep='\\n'); raise SystemExit(1)"
    with pytest.raises(SetupError, match="error: the cause") as failure:
        run_step("Building", [sys.executable, "-c", script], tmp_path / "log", os.environ)
    assert str(tmp_path / "log") in str(failure.value)
    assert (tmp_path / "log").read_text().endswith("99\n")
