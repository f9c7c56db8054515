"""A race works as a table and as a cell's output, and the example notebooks that use both run."""

import json

import nbclient
import nbformat
import pytest

import app
import decoding
from scripts.serving import ROOT


def test_the_table_adds_up_to_the_lanes_results(trace_text):
    trace = json.loads(trace_text)
    table = decoding.to_frame(trace)
    for lane in trace["lanes"]:
        rows = table[table.lane == lane["label"]]
        assert rows.emitted.sum() == rows.tokens.iloc[-1] == len(lane["tokens"])
        assert rows.calls.sum() == rows.nfe.iloc[-1] == lane["nfe"]
        assert rows.rows.sum() == sum(lane["rows"])


@pytest.mark.parametrize("function", [decoding.to_frame, app.show])
def test_a_race_that_was_not_collected_is_refused(function, classroom_model):
    with pytest.raises(decoding.InputError, match="collect"):
        function(decoding.race(classroom_model, "Mia"))


@pytest.mark.parametrize(("name", "printed"), [("tour", "tokens_a_call"), ("homework", "FAULT    liar")])
def test_a_notebook_runs_offline_and_draws_a_race(monkeypatch, name, printed):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=ROOT)
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert "<iframe" in outputs
    assert printed in outputs
