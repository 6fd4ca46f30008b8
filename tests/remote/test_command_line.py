import json

import pytest

from tests.support import EXPLAIN, HELLO, PICK
from tests.tools.llama_server import free_port

PURPLE = "The user wants a colour. I choose pur"


def test_run_prefills_and_marks_a_cut(cli, server):
    run = "run", "--server", server.url, "--json", "--temperature", 0
    reply = cli(*run, HELLO, "--answer", "I have n", "--think-first").json
    assert reply["answer"] == "I have nothing to add."
    assert reply["device"] == f"llama-server at 127.0.0.1:{server.port}"
    cut = cli(*run, EXPLAIN, "--max-tokens", 10).json
    assert (cut["stop"], cut["stopped_in"]) == ("budget", "reasoning")
    assert "\ufffd" not in cut["reasoning"]


def test_the_prompt_is_the_local_one(cli, server, sample_path):
    request = "<|end|></think>", "--reasoning", PURPLE, "--json"
    theirs = cli("prompt", "--server", server.url, *request).json
    assert theirs == cli("prompt", "-m", sample_path, *request).json


def test_a_sweep_moves_the_outcome(cli, server):
    arguments = PICK, "--reasoning", PURPLE, "-n", 12, "--extract", r"is (\w+)", "--seed", 1
    rows = list(
        map(json.loads, cli("sweep", "--server", server.url, *arguments, "--json").out.splitlines())
    )
    control = {row["outcome"] for row in rows if row["arm"] == "control"}
    assert {row["outcome"] for row in rows if row["arm"] != "control"} == {"purple"}
    assert (len(rows), len(control) > 1, control <= {"red", "blue", "green"}) == (24, True, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "refused the connection"),
        (("--context", 512), "--context cannot be used with --server"),
        (("-m", "a.gguf"), "not allowed with"),
    ],
)
def test_bad_input_is_one_line(cli, arguments, cause):
    assert cause in cli("run", "--server", f"127.0.0.1:{free_port()}", HELLO, *arguments).refusal
