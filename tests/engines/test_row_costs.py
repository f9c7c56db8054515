"""Planners go by what was measured here, and one bad moment does not spoil it."""

import pytest
import torch

from decoding.costs.measuring import random_engine
from decoding.engines import row_costs
from decoding.engines.timing import Timing
from decoding.network.shapes import SHAPES

TINY = SHAPES["tiny"]


@pytest.fixture
def measure(monkeypatch, tmp_path):
    """Return a function that offers a measurement where each row adds `slope` ms to 10, and gives 8 rows' cost."""
    monkeypatch.setattr(row_costs, "remembered", lambda *parts: tmp_path.joinpath(*parts))
    engine = random_engine(TINY, "cpu", torch.float32, "eager")

    def cost_of_eight(slope, busy=False, again=False):
        def timings(engine, vocab, counts, *_):
            return [Timing(10 + slope * (rows - 1), busy) for rows in counts]

        monkeypatch.setattr(row_costs, "engine_costs", timings)
        return row_costs.measured_curve(engine, TINY.size, TINY.vocab, again=again).up_to(8)[8]

    cost_of_eight.engine = engine
    return cost_of_eight


def test_a_bad_first_measurement_is_outvoted_and_then_nothing_is_timed(measure):
    assert measure(10) == pytest.approx(8)
    measure(1)
    assert measure(1) == pytest.approx(1.7)
    for _ in range(row_costs.KEPT):
        assert measure(50) == pytest.approx(1.7)


def test_a_measurement_beside_other_programs_is_not_remembered(measure, tmp_path):
    assert measure(10, busy=True) == pytest.approx(8)
    assert not list(tmp_path.rglob("*.json"))
    assert measure(1) == pytest.approx(1.7)
    assert measure(10, busy=True) == pytest.approx(1.7)


def test_a_damaged_file_is_measured_afresh(measure, tmp_path):
    measure(10)
    (stored,) = tmp_path.rglob("*.json")
    stored.write_text('[{"taken": 0, "ms": {"1": 0')
    assert measure(1) == pytest.approx(1.7)


def test_what_profile_prints_is_what_planners_then_use(measure):
    for slope in (1, 1, 3, 3):
        measure(slope, again=True)
    printed = row_costs.measure_for_planners(measure.engine, TINY)
    assert printed[8] == pytest.approx(31)
    assert measure(50) == pytest.approx(printed[8] / printed[1])
