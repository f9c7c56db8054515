"""A report claims no more than was measured, and a folder knows what made it."""

import csv
import json
import shutil
from dataclasses import replace

import pytest

import decoding
from app.exports.results import results_view
from app.exports.spreadsheet import COLUMNS
from app.exports.tables import as_latex, as_markdown
from decoding.assets import asset
from decoding.bench.provenance import made_with
from decoding.bench.statistics import summarise
from decoding.bench.summary import SummaryRow
from decoding.races.settings import RaceOptions
from decoding.schedules.tree.guide import general_guide
from tests.conftest import PLUGIN, PROBLEM
from tests.scripted import reciting

LOOP = [1, 2, 3, 4, 5] * 12


def response(schedule, index, seconds, tokens=range(60), **more):
    run = {"tokens": list(tokens), "nfe": 30, "seconds": seconds, "model_seconds": seconds / 2, "rows_per_call": 5}
    place = {"schedule": schedule, "width": None if schedule == "ar" else 4, "prompt_index": index, "repeat": 0}
    settings = dict.fromkeys(["top_k", "top_p", "max_rows", "correct"]) | {"temperature": 0, "order": "ltr", "seed": 0}
    subject = {"model": "m", "adapter": False, "task": "prompts", "max_new_tokens": 60, "prompt": "p"}
    return run | place | settings | subject | more


def report(packed_seconds, against=None, **more):
    """Return the report of a run in which plain decoding took a second for each prompt."""
    responses = []
    for index, seconds in enumerate(packed_seconds):
        responses += [response("ar", index, 1), response("packed", index, seconds, **more)]
    view = results_view(None, responses, against)
    return view["comparisons"][view["reference"]]


@pytest.mark.parametrize(
    ("seconds", "said"),
    [
        ([0.5, 0.5], "too few prompts to tell"),
        ([0.4, 0.5, 0.6] * 3, "is faster than plain decoding, at 2.00× (95% interval 1."),
        ([0.5, 1.5] * 4, "No lane is clearly faster"),
        ([1.9, 2.1] * 4, "No lane is faster than plain decoding"),
    ],
)
def test_one_sentence_says_how_sure_it_is(seconds, said):
    comparison = report(seconds)
    assert said in comparison["conclusion"]
    assert ("[" in comparison["markdown"]) == (len(seconds) > 2)


def test_loops_and_a_busy_machine_are_in_the_verdict_and_empty_columns_are_not_in_the_table():
    doubtful = report([0.5] * 5, tokens=LOOP, busy=True)
    assert "5 of its 5 answers loop, which flatters it and other programs spoiled" in doubtful["conclusion"]
    assert {"Loops", "Correct %"} & set(doubtful["table"][0]) == {"Loops"}
    assert "Speed over Packed-SS [95%]" in report([0.5] * 5, "packed:4")["table"][0]


def test_a_summary_row_has_the_fields_of_its_type_and_each_figure_is_a_column():
    (row,) = summarise([response("linear", 0, 1)])
    assert row.keys() == SummaryRow.__annotations__.keys()
    assert row.keys() - set(COLUMNS) == {"over", "reached", "passed"}


def test_a_name_stays_text_in_markdown_and_latex():
    table = [["Lane", "x"], ["a|b <i> [c](d) \\input{e} 5% _f_", "1"]]
    assert "| a\\|b \\<i\\> [c]\\(d) \\\\input{e} 5% \\_f\\_ | 1 |" in as_markdown(table, "")
    assert "\\textbackslash{}input\\{e\\} 5\\% \\_f\\_ & 1" in as_latex(table, "")


def test_acceptance_is_as_vllm_counts_it():
    """Three calls have drafts of 3, of which 3, 1 and 0 pass. A call with no draft does not count."""

    def scripted(lane):
        drafts = iter([[1, 2, 3], [], [0, 0, 0], [0, 0, 0]])
        while not lane.finished:
            yield lane.step(lane.own_draft(next(drafts, [])))

    decoding.register_schedule("scripted", scripted, needs_drafter=False)
    run = decoding.generate(reciting("adapted", [1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5, 1]), [0], "scripted", 3, 12)
    assert (run.drafted, run.accepted, run.reached, run.passed) == (9, 4, [3, 2, 1], [2, 1, 1])
    (row,) = summarise([response("scripted", 0, 1, drafted=9, reached=run.reached, passed=run.passed)])
    assert (row["acceptance_length"], row["acceptance_rate"]) == pytest.approx((1 + 4 / 3, 4 / 9))
    assert 0 < run.first_token_seconds < run.seconds


def test_a_folder_has_the_new_columns_and_refuses_an_edited_plug_in_or_another_draft_model(cli, tmp_path):
    (tmp_path / "one.txt").write_text(PROBLEM)
    plugin, out = shutil.copy(PLUGIN, tmp_path), tmp_path / "run"
    command = ["bench", "--prompts", tmp_path / "one.txt", "--model", "classroom", "--device", "cpu", "--out", out]
    command += ["--plugin", plugin, "--schedules", "ar,draft,mine"]
    assert cli(*command)[0] == 0
    plain, drafted, _ = csv.DictReader((out / "summary.csv").read_text().splitlines())
    assert float(drafted["speed_over_plain"]) == pytest.approx(
        float(drafted["tokens_per_s"]) / float(plain["tokens_per_s"]), 1e-4
    )
    assert float(drafted["acceptance_length"]) > 1
    assert 0 < float(drafted["acceptance_rate"]) < 1
    assert float(drafted["first_token_s"]) > 0
    assert "too few prompts" in (out / "summary.md").read_text()
    assert "\\begin{tabular}" in (out / "summary.tex").read_text()
    stored = (out / "responses.jsonl").read_text()
    assert "3 of 3 responses were measured by an earlier command" in cli(*command)[2]
    assert "before a change to the draft model" in cli(*command, "--draft-model", asset("models", "classroom"))[2]
    assert "dtype was float32, now int8" in cli(*command, "--dtype", "int8")[2]
    (tmp_path / PLUGIN.name).write_text(PLUGIN.read_text().replace("place + 1 + count", "place + 2"))
    status, _, said = cli(*command)
    assert status == 2
    assert "before a change to the plug-in 'mine'" in said
    assert (out / "responses.jsonl").read_text() == stored
    assert "made_with" in json.loads((out / "run.json").read_text())


def test_another_guide_is_noticed_by_the_lanes_that_use_one(classroom_model):
    other = replace(classroom_model, guide=replace(general_guide(), phrases={(1,): (2, {3: 2})}))
    for schedule, noticed in (("tree", True), ("packed", False)):
        lanes = RaceOptions([schedule]).lanes(classroom_model.profile)
        assert (made_with(other, lanes) != made_with(classroom_model, lanes)) == noticed
