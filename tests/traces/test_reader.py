"""A saved race either opens whole or is refused with a message. Nothing else can happen."""

import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoding import InputError, collect, files, race, read_trace
from decoding.assets import asset
from decoding.lessons.gallery import gallery
from decoding.traces.reader import parse_trace
from tests.scripted import LAYOUTS, SCHEDULES, moody

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("temperature", [0, 1])
def test_a_trace_opens_whole(layout, temperature):
    trace = collect(race(moody(layout), [1, 2], SCHEDULES, 32, 12, temperature))
    assert parse_trace(json.dumps(trace).encode()) == trace


def test_a_stopped_race_opens_without_a_verdict():
    events = list(race(moody("block"), [1], ["linear", "packed"], 4, 40))
    trace = parse_trace(json.dumps(collect(events[:25])).encode())
    assert trace["verdict"] is None
    assert trace["lanes"][1]["steps"]


TYPICAL_PROBLEM = (
    "Yuki brings 15 beads to school and keeps 5. 2 friends share the others equally. How many does each get?"
)


@pytest.mark.parametrize("name", gallery())
def test_each_recording_is_the_race_that_the_gallery_describes(name):
    trace, spec = read_trace(asset("recordings", f"{name}.json.gz")), gallery()[name]
    assert (trace["prompt"], trace["model"]["name"]) == (spec.get("prompt", TYPICAL_PROBLEM), spec["model"])
    assert name != "loses" or trace["verdict"]["winner"] != "packed"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_resaved_by_an_editor_opens(trace_text, encoding):
    assert parse_trace(trace_text.encode(encoding)) == json.loads(trace_text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\x89PNG", "not JSON"),
        (b'{"cells": []}', "not a race"),
        (b"[]", "not a race"),
        (b'{"format": 4, "lanes": []}', "newer release"),
        (b'{"format": 1, "lanes": []}', "damaged at"),
        (b"[" * 10**5, "recursion limit"),
        (gzip.compress(b"{}", mtime=0)[:-6], "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_its_own_message(content, message):
    with pytest.raises(InputError, match=message):
        parse_trace(content)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "big.json", "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_trace(tmp_path / "big.json")


@given(st.text(alphabet='[]{}"\\a', max_size=200))
def test_brackets_inside_strings_are_not_nesting(text):
    value = [text, "[" * 50, {text: text}]
    assert files.parse_json(json.dumps(value)) == value


@settings(max_examples=400)
@given(st.data())
def test_any_changed_value_opens_or_is_refused(trace_text, data):
    trace = holder = json.loads(trace_text)
    # Walk down to a random value, and then replace or delete it.
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        has_children = isinstance(holder[key], dict | list) and len(holder[key]) > 0
        if not has_children or data.draw(st.integers(0, 5)) == 0:
            break
        holder = holder[key]
    if data.draw(st.booleans()):
        holder[key] = data.draw(JUNK)
    else:
        del holder[key]
    with suppress(InputError):
        opened = parse_trace(json.dumps(trace).encode())
        assert parse_trace(json.dumps(opened, allow_nan=False).encode()) == opened


@given(st.integers(0, 10**6))
def test_a_truncated_file_is_always_refused(trace_text, cut):
    with pytest.raises(InputError):
        parse_trace(trace_text[: cut % len(trace_text)].encode())
