"""Prompt files as people save them give the clean file's prompts, or a message that names the cause."""

import csv
import gzip
import io
import json
import sys
import tracemalloc
from contextlib import suppress

import pandas
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from decoding import InputError
from decoding.core.conversation import last_turn
from decoding.prompts import files
from decoding.prompts.source import Reading
from tests.conftest import DATA

PROMPTS = ["Café, tea; or “both”?", 'Say "hi"', "Line one\nline two"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
prompts = st.lists(
    st.text('abc ,;\t|"é=\n', min_size=1, max_size=20).map(str.strip).filter(bool), min_size=1, max_size=5
)


def parse_prompts(content, name, **choices):
    return files.parse_prompts(content, name, Reading(**choices)).prompts


def account(path):
    return "\n".join(files.read_prompts(path).account())


def turns(*texts, first="user"):
    roles = ["user", "assistant", "user", "assistant"]
    if first != "user":
        roles.insert(0, first)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def as_table(rows, delimiter=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().replace("\n", ending)


@settings(max_examples=300)
@given(
    prompts,
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["prompt", "Question", " PROMPT "]),
    st.sampled_from([[], [["My prompts"], []], [["Prompts", ""]], [["sep=;"]]]),
    st.booleans(),
    st.booleans(),
)
def test_any_saved_table_gives_its_prompts(texts, delimiter, ending, encoding, heading, above, with_ids, with_gaps):
    # Lines of cells within one cell of a TSV look like an open quote, and are refused as one.
    assume(delimiter != "\t" or not any("\t" in text and "\n" in text for text in texts))
    rows = [[heading], *([text] for text in texts)]
    rows = [["id", *row] for row in rows] if with_ids else rows
    rows = [line for row in rows for line in ([row, [""] * len(row), []] if with_gaps else [row])]
    data = as_table(above + rows, delimiter, ending).encode(encoding)
    assert parse_prompts(data, "p.csv", encoding=encoding) == texts
    if encoding != "cp1252":
        assert parse_prompts(data, "p.csv") == texts


@pytest.mark.parametrize("encoding", ENCODINGS[:-1])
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
        ("p.jsonl.gz", gzip.compress(b'{"prompt": "zipped"}', mtime=0), ["zipped"]),
        ("p.jsonl", b'{"instruction": "Sum", "input": "1 2"}', ["Sum\n\n1 2"]),
    ],
)
def test_particular_files(name, content, expected):
    assert parse_prompts(content, name) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", b"prompt,question\na,b", "both 'prompt' and 'question'"),
        ("p.csv", b"id,body\n1,a", "no column named prompt.*: id, body. .*--column"),
        ("p.csv", b'id,prompt\n1,"never closed\n2,b', "quotes from line 2"),
        ("p.csv", b"prompt\n\n", "no prompts"),
        ("p.txt", b"caf\xe9 \x81\x8d", "--encoding"),
        ("p.xlsx", b"PK\x03\x04", "no readable .xlsx"),
        ("p.txt", b"{\\rtf1 Why?}", "RTF"),
        ("p.txt", b"<!DOCTYPE html><html><body><p>Why?</p></body></html>", "HTML"),
        ("table.md", (DATA / "prompt-files" / "table.md").read_bytes(), "Markdown table"),
        ("quoted2.tsv", (DATA / "prompt-files" / "quoted2.tsv").read_bytes(), "open quote"),
        ("p.json", b"[" * 1000, "recursion limit"),
        ("p.txt", b" \n", "empty"),
    ],
)
def test_an_ambiguous_file_names_the_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        parse_prompts(content, name)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("p.csv", b"id,prompt\n1,a\n2,one, two", "Line 3: It has more cells"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": ', "Line 2: It is not valid JSON"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": 7}', "Line 2: The prompt is a number"),
        ("p.jsonl", b'{"prompt": "a"}\n{"prompt": ""}', "Line 2: It has no prompt"),
        ("p.json", b'["a", [{"role": "user", "content": [{"type": "input_audio"}]}]]', "Item 2: Message 1 holds audio"),
    ],
)
def test_one_bad_record_is_reported_and_the_rest_are_read(name, content, reason):
    file = files.parse_prompts(content, name)
    assert file.prompts == ["a"]
    assert reason in " ".join(file.left_out())


@pytest.mark.parametrize(
    ("name", "count", "said"),
    [
        ("longhead.csv", 4, "Not used: 'Timestamp', 'Name'"),
        ("error-cell.xlsx", 2, "Not used: 'score'"),
        ("formulas.xlsx", 4, "Row 3, row 4: Its formula has no stored value"),
        ("multi.xlsx", 2, "Sheet 'Code': It also holds prompts"),
    ],
)
def test_what_is_not_used_is_named(name, count, said):
    assert len(files.read_prompts(DATA / "prompt-files" / name).prompts) == count
    assert said in account(DATA / "prompt-files" / name)


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "wrapped-header.csv": ["Why is the sky blue?", "Write a poem"],
        "nohead-short.csv": ["Why is the sky blue?", "What is 2+2?", "Name a planet."],
        "onecol-quote.csv": ['"Hamlet" is by whom, and when?', "Why?"],
        "alpaca_num.jsonl": ["Is it prime?\n\n17", "B"],
        "data3.json": ["a?", "b?"],
        "input_text.csv": ["Why is the sky blue?", "Write a poem", "Sum 2 and 2"],
        "word_text.csv": ["Problem, solution, result: write an outline", "Second"],
        "firstrow_text_q.csv": ["Classify as image, text, or audio: a podcast", "Second one", "Third one"],
        "firstq5.txt": (DATA / "prompt-files" / "firstq5.txt").read_text().splitlines(),
        "excel-unicode.txt": ["Why is the sky blue?", "Write a poem"],
        "alpaca_caps.csv": ["Translate to French\n\nGood morning"],
        "dolly.jsonl": ["Summarise the passage\n\nVirgin Australia is...", "B"],
        "system.jsonl": [turns("Answer in French.", "Why is the sky blue?", first="system")],
        "mtbench_one.jsonl": ["Compose a blog"],
        "openai.jsonl": ["Hi there", "Two"],
        "sharegpt.json": ["Hi"],
        "h-obj.json": ["a"],
        "old-system-column.csv": [turns("Be brief", f"Why {n}?", first="system") for n in range(4)],
        "quoted.tsv": ['"To be or not to be" is from which play?', "Second"],
    }.items(),
)
def test_the_fields_own_layouts(name, expected):
    assert files.read_prompts(DATA / "prompt-files" / name).prompts == expected


def test_a_conversation_is_read_up_to_its_last_user_turn():
    said = [{"from": who, "value": text} for who, text in zip(["human", "gpt"] * 2, "abcd", strict=True)]
    assert parse_prompts(json.dumps({"conversations": said}).encode(), "p.json") == [turns("a", "b", "c")]
    assert parse_prompts(json.dumps(turns("a", "b", "c")).encode(), "p.json") == [turns("a", "b", "c")]
    with pytest.raises(InputError, match="holds an image"):
        parse_prompts(json.dumps({"messages": turns([{"type": "image_url"}])}).encode(), "p.jsonl")


def test_what_was_read_is_shown_and_a_column_or_an_encoding_settles_it():
    folder = DATA / "prompt-files"
    summary = account(folder / "unquoted_comma.csv")
    assert all(part in summary for part in ("2 prompts", "from 'prompt'", "Not used: 'category'", "“If it rains”"))
    assert files.read_prompts(folder / "pl.csv", Reading(encoding="cp1250")).prompts[0].endswith("Wyjaśnij proszę")
    assert parse_prompts(b"prompt,question\na,b", "p.csv", column="Question") == ["b"]
    with pytest.raises(InputError, match="RTF"):
        files.read_prompts(folder / "r.rtf")
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        files.read_prompts(folder / "pl.csv", Reading(encoding="klingon"))


@pytest.mark.parametrize(("name", "message"), [("cp1251.csv", "--encoding.*cp1251"), ("stray-nul.txt", "NUL")])
def test_bytes_that_are_not_unicode_text_are_never_guessed_at(name, message):
    with pytest.raises(InputError, match=message):
        files.read_prompts(DATA / "prompt-files" / name)


@pytest.mark.parametrize("name", ["title-of-two-cells.csv", "title-named-questions.csv"])
def test_where_a_title_could_be_the_header_the_person_says_which(name):
    path = DATA / "prompt-files" / name
    with pytest.raises(InputError, match=r"may be row 1 .* the header is row 2 .*--header-row"):
        files.read_prompts(path)
    with pytest.raises(InputError, match="--column"):
        files.read_prompts(path, Reading(header_row=2))
    read = files.read_prompts(path, Reading(header_row=2, column="2")).prompts
    assert len(read) == 8
    assert read[0].startswith("Mia has")


def test_a_header_row_counts_empty_rows_as_a_spreadsheet_does():
    table = b"Title,Date\n\nprompt,other\nWhy?,x\n"
    assert parse_prompts(table, "p.csv", header_row=3) == ["Why?"]
    with pytest.raises(InputError, match=r"Row 2 of p\.csv is empty"):
        parse_prompts(table, "p.csv", header_row=2)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"input": "Who?", "context": "A mill."}, "A mill.\n\nWho?"),
        ({"input": "", "context": "A mill."}, "A mill."),
        ({"question": "Who?", "documents": ["One.", "Two."]}, "One.\n\nTwo.\n\nWho?"),
        ({"prompt": "Read: A mill. Who?", "context": "A mill."}, "Read: A mill. Who?"),
    ],
)
def test_a_document_goes_with_its_question_once(record, expected):
    assert parse_prompts(json.dumps(record).encode(), "p.jsonl") == [expected]


LARGE = {
    "p.txt": lambda count: b"Hi\n" * count,
    "p.csv": lambda count: b"id,prompt\n" + b"1,Hi\n" * count,
    "p.jsonl": lambda count: b'{"prompt":"Hi"}\n' * count,
    "p.json": lambda count: b"[" + b'{"prompt":"Hi"},' * count + b'"Hi"]',
}


@pytest.mark.parametrize("name", LARGE)
def test_the_first_prompts_of_a_large_file_cost_less_memory_than_the_file(name):
    data = LARGE[name](4_000_000)
    tracemalloc.start()
    try:
        file = files.parse_prompts(data, name, limit=20)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert file.prompts == ["Hi"] * 20
    assert "the first 20 prompts" in file.account()[0]
    assert peak < len(data) / 2


def test_a_long_json_list_is_read_whole_across_its_prefixes():
    texts = [f"Prompt {number}" for number in range(100_000)]
    assert parse_prompts(json.dumps([{"prompt": text} for text in texts]).encode(), "p.json") == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", b"\n" * 10**7, "within 0.05 s"),
        ("p.csv", b"id,prompt\n" + b",\n" * 10**7, "within 0.05 s"),
        ("p.json", b'{"a":[' + b"{}," * 2 * 10**6 + b"{}]}", "values in one piece|within 0.05 s"),
    ],
    ids=["blank lines", "empty rows", "empty objects"],
)
def test_a_file_with_nothing_in_it_cannot_keep_a_server_reading(name, content, message):
    with pytest.raises(InputError, match=message):
        files.parse_prompts(content, name, seconds=0.05)


def test_workbooks_and_parquet(tmp_path, monkeypatch):
    frame = pandas.DataFrame({"id": range(5), "Prompt": [*PROMPTS, "007", "NA"]})
    with pandas.ExcelWriter(tmp_path / "p.xlsx") as book:
        pandas.DataFrame({"About": ["my prompts"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Mine", index=False, startrow=2)
    frame.to_parquet(tmp_path / "p.parquet")
    for name in ("p.xlsx", "p.parquet"):
        assert files.read_prompts(tmp_path / name).prompts == [*PROMPTS, "007", "NA"]
    assert "sheet 'Mine' of 2" in account(tmp_path / "p.xlsx")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="needs pyarrow"):
        files.read_prompts(tmp_path / "p.parquet")


def test_a_line_of_a_million_tabs_is_read():
    """If the time to read a line grew with the square of its length, this test would never end."""
    with pytest.raises(InputError, match="Line 1: The prompt has 1,000,002 characters"):
        parse_prompts(b"a" + b"\t" * 10**6 + b"b", "p.txt")


PIECES = [
    b"prompt", b"question", b",", b";", b'"', b"\n", b"\r", b"{", b"}", b"[", b"]", b":",
    b"\xff\xfe", b"\0", b"1", b"a",
]  # fmt: skip


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map(b"".join) | st.binary(), st.sampled_from(["p.csv", "p.txt", "p.json"]))
def test_any_bytes_give_prompts_or_a_message(content, name):
    with suppress(InputError):
        assert all(last_turn(prompt).strip() for prompt in parse_prompts(content, name))
