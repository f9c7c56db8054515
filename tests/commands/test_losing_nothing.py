"""No command loses work to a second writer, Ctrl-C, a full disk or a damaged file, or replaces a user's own file."""

import errno
import gzip
import io
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import decoding
from app.cli import main
from app.page import static_site
from decoding import files
from decoding.bench.folder import parse_responses
from decoding.training import drafter
from tests.conftest import CAUSAL, DATA, contents


@pytest.fixture
def train(cli, tmp_path):
    def run(*more):
        prompts = DATA / "prompt-files" / "sur.jsonl"
        return cli("train", "--model", CAUSAL, "--prompts", prompts, "--out", tmp_path, "--answer-tokens", 6, *more)

    return run


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_broken_prompt_is_skipped_and_a_finished_drafter_is_never_replaced(train, tmp_path):
    status, _, errors = train("--steps", 1)
    assert status == 0
    assert "Left out. Line 1" in errors
    (tmp_path / "training-state.pt").write_bytes((tmp_path / "training-state.pt").read_bytes()[:999])
    assert "truncated or damaged" in train("--steps", 2)[2]
    (tmp_path / "training-state.pt").unlink()
    before = contents(tmp_path)
    assert "--overwrite" in train("--steps", 2)[2]
    assert contents(tmp_path) == before


def test_a_second_writer_is_refused(train, tmp_path):
    with FileLock(tmp_path / ".training.lock"):
        assert "already running" in train("--steps", 1)[2]
    assert not contents(tmp_path)


def test_ctrl_c_saves_every_finished_step(train, tmp_path, monkeypatch):
    loss, steps = drafter.distillation_loss, iter(range(9))

    def interrupted(*arguments):
        if next(steps) == 3:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(drafter, "distillation_loss", interrupted)
    assert train("--steps", 9)[0] == 130
    assert json.loads((tmp_path / "drafter.json").read_text())["steps"] == 3


def test_a_full_disk_in_training_is_one_message_and_leaves_the_last_save_whole(train, tmp_path, monkeypatch):
    train("--steps", 1)
    before, write = contents(tmp_path), Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: write(path, data[:9]) and full_disk())
    status, _, errors = train("--steps", 2)
    assert (status, errors.count("The disk is full")) == (2, 1)
    assert contents(tmp_path) == before


def test_a_full_disk_in_a_benchmark_is_one_message_and_the_run_resumes(cli, tmp_path, monkeypatch):
    command = ["bench", "--task", "classroom", "--model", "classroom", "--limit", 1, "--max-new-tokens", 4]
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", full_disk)
        assert "The disk is full" in cli(*command, "--out", tmp_path)[2]
    assert cli(*command, "--out", tmp_path)[0] == 0


def test_a_race_that_unpacks_past_the_limit_is_not_called_damaged(tmp_path, monkeypatch, trace_text):
    (tmp_path / "race.json.gz").write_bytes(gzip.compress(trace_text.encode()))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", len(trace_text) - 1)
    with pytest.raises(decoding.InputError, match="unpacks to more than"):
        decoding.read_trace(tmp_path / "race.json.gz")


SMALL = ["--model", "classroom", "--max-new-tokens", 4]
BENCH = ["bench", "--task", "classroom", "--limit", 1, *SMALL]
TRAIN = ["train", "--model", "classroom-small", "--steps", 1]
PROFILE = ["profile", "--model", "tiny", "--repeats", 1, "--batch", "1,2", "--context", "8,64"]
# Each case is a command, its --out within a folder, and a file of the user's in that folder.
IN_THE_WAY = [
    (["race", "Hi", *SMALL], "chat.json", "chat.json"),
    (["race", "Hi", *SMALL], "page.html", "page.html"),
    (PROFILE, "costs.json", "costs.json"),
    (["record", "--only", "by-hand"], ".", "by-hand.json.gz"),
    *((BENCH, ".", name) for name in ("summary.md", "summary.tex", "run.json", "responses.jsonl")),
    *((TRAIN, ".", name) for name in ("model.safetensors", "chat_template.jinja")),
]


@pytest.mark.parametrize(("command", "out", "name"), IN_THE_WAY, ids=[name for _, _, name in IN_THE_WAY])
def test_a_users_file_is_replaced_only_when_asked_and_our_own_always(cli, tmp_path, command, out, name):
    (tmp_path / name).write_text("Mine")
    status, _, errors = cli(*command, "--out", tmp_path / out)
    assert status == 2
    assert name in errors
    assert "--overwrite" in errors
    assert contents(tmp_path) == {name: b"Mine"}
    assert cli(*command, "--out", tmp_path / out, "--overwrite")[0] == 0
    assert (tmp_path / name).read_bytes() != b"Mine"
    assert cli(*command, "--out", tmp_path / out)[0] == 0


def test_an_input_is_never_replaced(cli, tmp_path):
    chat = tmp_path / "chat.json"
    chat.write_text("[]")
    (tmp_path / "link.json").symlink_to(chat)
    status, _, errors = cli("race", "Hi", *SMALL, "--history", chat, "--out", tmp_path / "link.json", "--overwrite")
    assert status == 2
    assert "inputs" in errors
    assert chat.read_text() == "[]"


def test_a_site_keeps_races_with_like_names_and_its_live_address(cli, tmp_path, trace_text, monkeypatch):
    monkeypatch.setattr(static_site, "WIDEST_MASK", 1)
    for name, more in (("C++.json", ["--live-url", "https://example.org/app"]), ("C#.json", [])):
        (tmp_path / name).write_text(trace_text)
        assert cli("site", "--out", tmp_path / "site", "--add", tmp_path / name, *more)[0] == 0
    added = json.loads((tmp_path / "site" / static_site.MANIFEST).read_text())["added"]
    assert [entry["title"] for entry in added.values()] == ["C++", "C#"]
    assert "https://example.org/app" in (tmp_path / "site" / "index.html").read_text()


def test_a_finished_benchmark_on_a_read_only_disk_prints_its_results(cli, tmp_path, monkeypatch):
    _, table, _ = cli(*BENCH, "--out", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_, **__: False)
    monkeypatch.setattr(FileLock, "acquire", full_disk)
    assert cli(*BENCH, "--out", tmp_path)[:2] == (0, table)


def test_a_site_keeps_two_races_with_one_file_name_and_finds_them_again_without_its_list(
    cli, tmp_path, trace_text, monkeypatch
):
    monkeypatch.setattr(static_site, "WIDEST_MASK", 1)
    site = ["site", "--out", tmp_path / "site"]
    for prompt in ("Week 3", "Week 4", "Week 3"):
        (tmp_path / "race.json").write_text(json.dumps(json.loads(trace_text) | {"prompt": prompt}))
        assert cli(*site, "--add", tmp_path / "race.json")[0] == 0
    published = sorted(decoding.read_trace(path)["prompt"] for path in tmp_path.glob("site/recordings/my-*"))
    assert published == ["Week 3", "Week 4"]
    assert "race (2)" in (tmp_path / "site" / "index.html").read_text()
    (tmp_path / "site" / static_site.MANIFEST).write_bytes(b"\0" * 9)
    assert cli(*site, "--overwrite")[0] == 0
    assert len(json.loads((tmp_path / "site" / static_site.MANIFEST).read_text())["added"]) == 2


# Each case is a command, its --out, the output that the user edits, and the exit status of the next run.
EDITED = [
    (["race", "Hi", *SMALL], "race.json", "race.json", 2),
    (["site"], ".", "style.css", 2),
    (TRAIN, ".", "config.json", 2),
    (BENCH, ".", "summary.md", 0),
]


@pytest.mark.parametrize(("command", "out", "name", "status"), EDITED, ids=[case[2] for case in EDITED])
def test_an_output_that_was_edited_is_the_users(cli, tmp_path, monkeypatch, command, out, name, status):
    monkeypatch.setattr(static_site, "WIDEST_MASK", 1)
    assert cli(*command, "--out", tmp_path / out)[0] == 0
    edited = (tmp_path / name).read_bytes() + b"\n\n"
    (tmp_path / name).write_bytes(edited)
    ended, _, errors = cli(*command, "--out", tmp_path / out)
    assert ended == status
    assert name in errors
    assert "--overwrite" in errors
    assert (tmp_path / name).read_bytes() == edited
    assert cli(*command, "--out", tmp_path / out, "--overwrite")[0] == 0
    assert (tmp_path / name).read_bytes() != edited


def test_responses_are_read_wherever_their_file_was_cut_and_however_large(cli, tmp_path, monkeypatch):
    command = [*BENCH, "--schedules", "ar,packed", "--max-new-tokens", 24, "--no-thinking", "--out", tmp_path]
    assert cli(*command)[0] == 0
    first, second = (tmp_path / "responses.jsonl").read_text().splitlines(keepends=True)
    for cut in range(len(second)):
        lacks_only_its_ending = cut == len(second) - 1
        assert len(parse_responses([first, second[:cut]])) == (2 if lacks_only_its_ending else 1)
    (tmp_path / "responses.jsonl").write_text(first + second[: second.index("false}") + len("false}")])
    assert cli(*command)[0] == 0
    assert cli("race", "Mia has 3 pens.", *SMALL, "--out", tmp_path / "race.json")[0] == 0
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    assert [cli("project", source)[0] for source in (tmp_path, tmp_path / "race.json")] == [0, 0]


@pytest.mark.parametrize("damage", [b"\0" * 24, b"\xff\xfe" * 12, b"0" * 24 + b" " + b"0" * 24, b""])
def test_a_damaged_note_of_a_digest_is_worked_out_again(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(files, "HF_ASSETS_CACHE", str(tmp_path))
    right = decoding.load(CAUSAL, engine="eager").digests()
    (note,) = tmp_path.glob("*/weights/*")
    note.write_bytes(damage)
    assert decoding.load(CAUSAL, engine="eager").digests() == right


def test_a_race_is_shown_on_a_narrow_terminal_even_if_it_cannot_be_saved(tmp_path, monkeypatch):
    shown = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown, "ascii", write_through=True))
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    command = ["race", "Hi", "--model", CAUSAL, "--schedules", "ar", "--temperature", 5, "--out", tmp_path / "r.json"]
    with pytest.raises(SystemExit):
        main([str(argument) for argument in command])
    assert b"\\u" in shown.getvalue()
    assert b"Tokens/NFE" in shown.getvalue()


def test_an_escape_in_a_models_name_reaches_neither_the_terminal_nor_a_summary(cli, tmp_path):
    model = shutil.copytree(CAUSAL, tmp_path / "a\x1b[31mb")
    options = ["--prompts", DATA / "everyday.txt", "--limit", 1, "--max-new-tokens", 3, "--out", tmp_path / "run"]
    status, *said = cli("bench", "--model", model, *options)
    assert status == 0
    assert not any("\x1b" in text for text in [*said, *(path.read_text() for path in tmp_path.glob("run/summary.*"))])
