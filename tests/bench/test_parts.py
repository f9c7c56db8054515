"""Answers are scored rightly, a task's data is fetched once, and the statistics agree with SciPy's."""

import gzip
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.stats import bootstrap

from app.exports.spreadsheet import spreadsheet_text
from decoding import InputError
from decoding.bench import code, maths, tasks
from decoding.bench.conclusion import recommendation
from decoding.bench.statistics import summarise
from decoding.bench.summary import Estimate

ROWS = {
    "gsm8k": {"question": "Q?", "answer": "so 5\n#### 1,250"},
    "math500": {"problem": "Q?", "answer": "\\left( 3, \\frac{1}{2} \\right)"},
    "humaneval": {
        "prompt": 'def f(x):\n    """Q?"""\n',
        "entry_point": "f",
        "test": "def check(c):\n    assert c(1) == 2",
    },
    "mbpp": {"task_id": "Mbpp/2", "prompt": '"""\nQ?\nassert f(1) == 2\n"""\n', "assertion": "\nassert f(1) == 2\n"},
    "writingbench": {"query": "Q?", "lang": "en"},
}
REPLIES = {
    "gsm8k": "\\boxed{1250}",
    "math500": "\\boxed{(3,\\dfrac{1}{2})}",
    "humaneval": "    return x + 1",
    "mbpp": "Sure:\n```python\ndef f(x):\n    return 2\n```",
}


@pytest.mark.parametrize(
    ("text", "reference", "right"),
    [
        ("\\boxed{3} no, \\boxed{4}", "4", True),
        ("\\boxed{\\$1,000.00}", "1000", True),
        ("\\boxed{4} \\boxed{}", "4", True),
        ("\\boxed{4} \\boxed{5", "4", True),
        ("#### 7", "7", True),
        ("it is 7", "7", False),
        ("\\boxed{1,2}", "12", False),
        ("\\boxed{\\text{east}}", "east", True),
        ("\\boxed{-4}", "4", False),
    ],
)
def test_maths_scoring(text, reference, right):
    assert maths.maths_is_correct(text, reference) == right


@pytest.mark.parametrize(
    "program",
    [
        "assert 1 == 2",
        "import os; os._exit(0)",
        "raise SystemExit",
        "while True: pass",
        "x = bytearray(2**32)",
        "print('x' * 2**22, flush=True)",
        "input()",
        "import os; os.environ['HOME']",
    ],
)
def test_code_fails_unless_it_runs_to_the_end_within_the_limits(monkeypatch, program):
    monkeypatch.setattr(code, "CODE_SECONDS", 0.7)
    assert not code.passes_tests(program)


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Serve each task's data locally, in place of its public address. Yield the handler and the paths requested."""

    class Handler(BaseHTTPRequestHandler):
        cut = 0  # This many bytes of the body are not sent.

        def do_GET(self):
            requests.append(self.path)
            body = gzip.compress(f"{json.dumps(ROWS[self.path[1:]])}\n".encode() * 2)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[Handler.cut :])

        def log_message(self, *_):
            pass

    requests = []
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ROWS:
        monkeypatch.setitem(
            tasks.TASKS, name, replace(tasks.TASKS[name], url=f"http://127.0.0.1:{server.server_port}/{name}")
        )
    yield Handler, requests
    server.shutdown()


@pytest.mark.parametrize("name", ROWS)
def test_a_task_is_downloaded_once_and_scored(stand_in, name):
    _, requests = stand_in
    item = tasks.task_items(name)[0]
    assert "Q?" in item.prompt
    assert tasks.task_items(name) == [item, item]
    assert requests == [f"/{name}"]
    verdicts = [item.is_correct(text, run_code=True) for text in (REPLIES.get(name, ""), "    return 0")]
    assert verdicts == ([True, False] if name in REPLIES else [None, None])
    if item.scorer == "code":
        assert item.is_correct(REPLIES[name], run_code=False) is None


def test_an_interrupted_download_is_not_cached(stand_in):
    handler, _ = stand_in
    handler.cut = 5
    with pytest.raises(InputError, match="--data"):
        tasks.task_items("gsm8k")
    handler.cut = 0
    assert len(tasks.task_items("gsm8k")) == 2


def test_data_files_keep_only_english_and_only_the_test_split(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text(json.dumps([{"query": "Write."}, {"query": "请写一篇文章"}]))
    assert [item.prompt for item in tasks.task_items("writingbench", path)] == ["Write."]
    with pytest.raises(InputError, match="no 'question' field"):
        tasks.task_items("gsm8k", path)
    path.write_text(json.dumps([{"task_id": i, "text": str(i), "test_list": []} for i in (10, 11, 510, 511)]))
    assert [item.prompt.split()[0] for item in tasks.task_items("mbpp", path)] == ["11", "510"]


def response(schedule, index, tokens, seconds, width=4, repeat=0):
    return {
        "schedule": schedule,
        "width": width,
        "prompt_index": index,
        "repeat": repeat,
        "tokens": [1] * tokens,
        "nfe": 2,
        "seconds": seconds,
        "model_seconds": seconds / 2,
        "rows_per_call": 5,
        "correct": index % 2 == 0,
        "temperature": 0,
    }


def test_rates_are_ratios_of_totals_over_prompts_that_every_lane_finished():
    pairs = [response("linear", 0, 10, 1), response("linear", 1, 30, 9), response("packed", 0, 10, 1)]
    linear, packed = summarise([*pairs, response("packed", 1, 30, 4), response("linear", 2, 99, 1)])
    assert (linear["tokens_per_s"], packed["tokens_per_s"], packed["throughput_ratio"]) == (4, 8, 2)
    assert (packed["tokens_per_nfe"], packed["ms_per_nfe"]) == (10, 1250)
    assert (packed["non_model_s"], packed["accuracy_pct"]) == (1.25, 50)


def test_intervals_match_scipys_paired_bootstrap_with_repeats_kept_together():
    rng = np.random.default_rng(1)
    slow = rng.lognormal(size=40)
    fast = slow * rng.uniform(0.6, 1, 40)
    lanes = {"linear": slow, "packed": fast}
    responses = [
        response(name, i, 10, times[i], repeat=r) for name, times in lanes.items() for i in range(40) for r in range(3)
    ]
    packed = summarise(responses)[1]
    expected = bootstrap(
        (slow, fast), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, method="percentile", rng=0
    )
    assert (packed["throughput_ratio_low"], packed["throughput_ratio_high"]) == pytest.approx(
        expected.confidence_interval, rel=0.01
    )


def test_a_sweep_recommends_each_schedules_fastest_width():
    timings = [("linear", 3, 4), ("linear", 7, 2), ("packed", 3, 1), ("packed", 7, 3)]
    rows = summarise([response(name, 0, 10, seconds, width) for name, width, seconds in timings])
    assert [(row["width"], row["throughput_ratio"]) for row in rows if row["recommended"]] == [(7, 1), (3, 2)]


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@x", "\tx", " =x"])
def test_text_never_becomes_a_formula(text):
    assert spreadsheet_text(text) == f"'{text}"
    assert spreadsheet_text(-1.5) == -1.5


def test_a_sweep_recommends_only_widths_that_won_on_a_quiet_machine():
    def swept(schedule, best_speed, busy=False):
        row = {"schedule": schedule, "title": schedule, "over": [Estimate(1)], "prompts": 5, "busy": busy}
        return [
            row | {"width": 2, "recommended": False, "speed_over_plain": 0.5},
            row | {"width": 4, "recommended": True, "speed_over_plain": best_speed},
        ]

    assert recommendation(swept("packed", 1.2) + swept("linear", 0.9) + swept("draft", 1.5)).splitlines() == [
        "Recommended on this machine: --width packed=4",
        "linear did not beat plain decoding at any width.",
        "draft chooses its own width for each call.",
    ]
    assert recommendation(swept("packed", 1.2, busy=True)).startswith("No widths are recommended")
