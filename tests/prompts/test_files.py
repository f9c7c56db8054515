"""Prompt files as people save them give the clean file's prompts, or a message that names the cause."""

import csv
import gzip
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoding import InputError
from decoding.prompts.files import parse_prompts

PROMPTS = ["Café, tea; or “both”?", 'Say "hi"', "Line one\nline two"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
prompts = st.lists(
    st.text('abc ,;\t|"é=\n', min_size=1, max_size=20).map(str.strip).filter(bool), min_size=1, max_size=5
)


def as_table(rows, delimiter=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().replace("\n", ending)


@settings(max_examples=300)
@given(
    prompts.filter(lambda texts: not any("éééé" in text for text in texts)),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["prompt", "Question", " PROMPT "]),
    st.sampled_from([[], [["My prompts"], []], [["Prompts", ""]], [["sep=;"]]]),
    st.booleans(),
    st.booleans(),
)
def test_any_saved_table_gives_its_prompts(texts, delimiter, ending, encoding, heading, above, with_ids, with_gaps):
    rows = [[heading], *([text] for text in texts)]
    rows = [["id", *row] for row in rows] if with_ids else rows
    rows = [line for row in rows for line in ([row, [""] * len(row), []] if with_gaps else [row])]
    assert parse_prompts(as_table(above + rows, delimiter, ending).encode(encoding), "p.csv") == texts


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PROMPTS, ensure_ascii=False),
        json.dumps({"name": "mine", "prompts": PROMPTS}, indent=2),
        json.dumps([{"id": 1, "Question": prompt} for prompt in [*PROMPTS, ""]]),
        "\r\n\r\n".join(json.dumps({"PROMPT": prompt}) for prompt in PROMPTS),
    ],
    ids=["list", "wrapped", "objects", "lines"],
)
def test_any_saved_json_gives_its_prompts(text, encoding):
    assert parse_prompts(text.encode(encoding), "p.json") == PROMPTS


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("p.txt", b"One, two\r\n\r\n  Three?  \r\n", ["One, two", "Three?"]),
        ("p.txt", b"Question, if I may: why?\nNext", ["Question, if I may: why?", "Next"]),
        ("p.txt", b"id\tprompt\n1\tSaved as Unicode text", ["Saved as Unicode text"]),
        ("p.csv", b"prompt\nUnquoted, with a comma\n", ["Unquoted, with a comma"]),
        ("p.csv", b"id,prompt\n1,a\nid,prompt\n2,b", ["a", "b"]),
        ("p.jsonl.gz", gzip.compress(b'{"prompt": "zipped"}'), ["zipped"]),
        ("p.jsonl", b'{"instruction": "Sum", "input": "1 2"}', ["Sum\n\n1 2"]),
    ],
)
def test_particular_files(name, content, expected):
    assert parse_prompts(content, name) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", b"prompt,question\na,b", "both 'prompt' and 'question'"),
        ("p.csv", b"id,body\n1,a", "no column named prompt"),
        ("p.csv", b"id,prompt\n1,a\n2,one, two", "Line 3 .* more cells"),
        ("p.csv", b'id,prompt\n1,"never closed\n2,b', "quotes from line 2"),
        ("p.csv", b"prompt\n\n", "no prompts"),
        ("p.txt", "Почему небо голубое?".encode("cp1251"), "encoding"),
        ("p.xlsx", b"PK\x03\x04", "Save it as CSV"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": ', "line 2"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": 7}', "line 2 .* not text"),
        ("p.json", b"[" * 1000, "levels deep"),
        ("p.txt", b" \n", "empty"),
    ],
)
def test_an_ambiguous_file_names_the_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        parse_prompts(content, name)


PIECES = [
    b"prompt",
    b"question",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"\xff\xfe",
    b"\0",
    b"1",
    b"a",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map(b"".join) | st.binary(), st.sampled_from(["p.csv", "p.txt", "p.json"]))
def test_any_bytes_give_prompts_or_a_message(content, name):
    with suppress(InputError):
        assert all(prompt.strip() == prompt != "" for prompt in parse_prompts(content, name))
