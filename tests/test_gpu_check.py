import os
import subprocess
import sys
from pathlib import Path

import pytest

from app.engine import nvidia

CHECK = Path(__file__).parents[1] / "benchmarks" / "gpu_check.py"


def check(*arguments, **variables):
    command = [sys.executable, CHECK, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_without_a_gpu_nothing_is_checked():
    if nvidia.find_driver():
        pytest.skip("This machine has a GPU.")
    result = check()
    assert (result.returncode, result.stdout) == (2, "")
    assert "No NVIDIA GPU" in result.stderr


def test_a_step_passes_or_fails_by_the_engine(tmp_path):
    rehearsal = ("--cpu", "--steps", "1")
    good, broken = check(*rehearsal), check(*rehearsal, LLAMA_CPP_LIB_PATH=str(tmp_path))
    assert (good.returncode, broken.returncode) == (0, 1)
    assert "It says nothing about any GPU.\nPASS  1." in good.stdout
    assert "It says nothing about any GPU.\nFAIL  1." in broken.stdout
