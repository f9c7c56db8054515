"""These rules of cost exist in Python and in the browser. tests/js/costs.test.js reads the same fixture."""

import json

import pytest

from app.commands.project import rates
from decoding import read_trace
from decoding.core.cost import ModelSize
from decoding.costs import workloads
from decoding.costs.depths import Figures, depths_of, explain, workload_at
from decoding.costs.projection import Setup, in_proportion, pricing_notes, project
from decoding.traces.diagnosis import why_it_loses
from decoding.traces.loops import loops
from tests.conftest import DATA

SHARED = json.loads((DATA / "shared-costs.json").read_text(encoding="utf-8"))


def test_the_same_answers_loop_as_in_the_browser():
    for tokens, looping in SHARED["loops"]:
        assert loops(tokens) == looping


def test_a_race_gets_the_same_projection():
    trace = read_trace(DATA / "format-3" / "draft-race.json")
    raced = ModelSize(**trace["model"]["size"])
    draft = ModelSize(**trace["model"]["draft_model"]["size"])
    for case in SHARED["projections"]:
        size = ModelSize(**case["size"])
        setup = Setup(SHARED["machine"], size, in_proportion(draft, raced, size), case["planning_ms"])
        points = project(workloads.of_race(trace), setup, case["batch"], case["context"])
        found = [[point["tokens_per_s"], point["speed_over_plain"], point["fits"]] for point in points]
        assert found == [pytest.approx(point, rel=1e-9) for point in case["points"]]
        assert pricing_notes(setup) == case["notes"]


def test_a_draft_model_is_scaled_to_the_same_size():
    for case in SHARED["draft_sizes"]:
        draft, raced, wanted, size = (ModelSize(**case[key]) for key in ("draft", "raced", "wanted", "size"))
        assert in_proportion(draft, raced, wanted) == size


def test_a_loss_gets_the_same_diagnosis():
    for figures, said in SHARED["losses"]:
        assert why_it_loses(*figures) == said


def test_an_engines_figures_get_the_same_advice():
    setup = Setup(SHARED["machine"], ModelSize(**SHARED["sizes"][0]["size"]))
    for case in SHARED["depths"]:
        figures = Figures(**case["figures"])
        depths, assumed = depths_of(figures)
        lanes = [workload_at(depth, figures.share, case["draft_cost"]) for depth in depths]
        assert [explain(depths, lanes, setup, case["batch"], case["context"]), *assumed] == case["said"]


def test_typed_rates_are_read_alike():
    for text, wanted in SHARED["rates"]:
        assert rates(text) == wanted
