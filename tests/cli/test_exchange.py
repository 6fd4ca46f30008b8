import json
import subprocess
import sys
from contextlib import closing

import pytest

import resources
from app.exchange.reading import read_chats
from app.store.store import Store
from tests.exchange.chats import FOREIGN, SAMPLES, chat_of, everything, read, said
from tests.support import GREETING, HELLO, generate

SESSION = SAMPLES / "llama-cpp.jsonl"


@pytest.fixture
def store(home):
    def absorb(*chats):
        with closing(Store.open(home, writing=True)) as store:
            store.absorb(chats)

    return absorb


def test_an_import_says_what_it_kept_and_skipped(cli):
    assert cli("import", SESSION).out == (
        f"{SESSION}: 1 chat from llama.cpp. Skipped 1 image, 1 tool call, 1 tool result.\n"
        "Imported 1 new chat.\n"
    )
    [chat] = read_chats(SESSION).chats
    assert cli("chats").out == f"{chat.id[:12]}  {chat.updated:%Y-%m-%d %H:%M} * Colours\n"
    listed = {"id": chat.id, "title": "Colours", "updated": chat.updated.isoformat()}
    assert cli("chats", "--json").json == listed | {"pinned": True}


def test_importing_again_changes_nothing(cli, tmp_path):
    assert f"Imported {len(FOREIGN)} new chats." in cli("import", *FOREIGN).out
    before = cli("export", "--format", "json").out
    for format in ("json", "openai"):
        (tmp_path / format).write_bytes(cli("export", "--format", format).out.encode())
    again = cli("import", *FOREIGN, tmp_path / "json", tmp_path / "openai")
    assert "Imported 0 new chats. Already had" in again.out
    assert cli("export", "--format", "json").out == before


def test_a_later_export_adds_only_its_new_turns(cli, tmp_path):
    more = {"id": "bye", "parent": "thanks", "role": "assistant", "content": "Bye."}
    later = tmp_path / "later"
    later.write_bytes(SESSION.read_bytes() + json.dumps({"message": more}).encode())
    cli("import", SESSION)
    assert "Added turns or marks to 1 chat." in cli("import", later).out
    [chat] = read(tmp_path, cli("export", "--format", "json").out).chats
    assert said(chat.root.descendants()) == said(read_chats(later).chats[0].root.descendants())


def test_one_bad_file_stops_them_all(cli, tmp_path):
    (bad := tmp_path / "bad.json").write_text('{"mapping": 1}')
    assert f"Cannot import {bad}" in cli("import", SESSION, bad).refusal
    assert cli("chats").out == ""


def test_while_the_window_is_open_chats_go_out_but_not_in(cli, store, home):
    store(chat_of(HELLO))
    with closing(Store.open(home, writing=True)):
        assert HELLO in cli("export", "--format", "markdown").out
        assert "already running" in cli("import", SESSION).refusal


def test_the_store_loses_nothing_between_import_and_export(cli, tmp_path):
    [original] = read_chats(SAMPLES / "midthought-1.json").chats
    cli("import", SAMPLES / "midthought-1.json")
    [back] = read(tmp_path, cli("export", "--format", "json").out).chats
    assert everything(back) == everything(original)


def test_run_continues_a_reply_that_was_exported_cut_off(cli, store, think, tmp_path):
    store(chat_of(HELLO, generate(think, HELLO, max_tokens=3)))
    (body := tmp_path / "body").write_text(cli("export", HELLO, "--format", "openai").out)
    options = "--json", "--temperature", 0, "--threads", 1
    reply = cli("run", "-m", resources.SAMPLE_THINK, "--messages", body, *options).json
    assert (reply["reasoning"], reply["answer"]) == GREETING


def test_a_chat_is_named_by_id_or_title(cli, store):
    titles = {"cafe01": "Plans", "cafe02": "Plans", "beef": "cafe", "f00d": "Old  Café"}
    store(*(chat_of(HELLO, id=id, name=title) for id, title in titles.items()))
    for name, id in {"cafe02": "cafe02", "be": "beef", "cafe": "beef", "old café": "f00d"}.items():
        assert cli("export", name, "--format", "json").json["chats"][0]["id"] == id
    for name in ("Plans", "caf"):
        refusal = cli("export", name, "--format", "json").refusal
        assert all(part in refusal for part in ("fits 2 chats", "cafe01", "cafe02"))
    for name in ("Nothing", ""):
        assert "No chat has" in cli("export", name, "--format", "json").refusal


def test_without_chats_the_json_is_still_a_document(cli):
    assert cli("export", "--format", "json").json == {"midthought": 1, "chats": []}


@pytest.mark.parametrize("command", [["chats"], ["export", "--format", "markdown"]])
def test_only_a_terminal_is_spared_control_characters(cli, store, monkeypatch, command):
    store(chat_of("\x1b[2Jgone"))
    assert "\x1b" in cli(*command).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\ufffd[2Jgone" in cli(*command).out


def test_other_commands_start_without_the_store_and_the_importers():
    heavy = {"sqlite3", "msgspec", "markdown_it", "app.exchange.reading"}
    code = f"import sys, app.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
