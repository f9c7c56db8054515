"""Test greedy decoding on scripted models, in every layout and schedule."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoding import InputError, collect, generate, race
from decoding.lessons.teaching import TOY_WORDS, iteration_by_hand
from tests.scripted import (
    EOS,
    LANES,
    LAYOUTS,
    MASK,
    SCHEDULES,
    SPECULATIVE,
    certain,
    moody,
    reciting,
    scripted,
    serial_greedy,
)

every_layout = pytest.mark.parametrize("layout", LAYOUTS)
every_lane = pytest.mark.parametrize(("layout", "schedule"), LANES)


@every_lane
@pytest.mark.parametrize("width", [1, 2, 7, 31])
def test_a_one_token_prompt_gives_the_ids_of_plain_decoding(layout, schedule, width):
    model = moody(layout)
    assert generate(model, [3], schedule, width, 24).tokens == serial_greedy(model, [3], 24)


@given(
    st.sampled_from(LAYOUTS),
    st.sampled_from(SPECULATIVE),
    st.integers(1, 9),
    st.integers(0, 999),
    st.lists(st.integers(0, 5), min_size=1, max_size=6),
    st.integers(1, 30),
    st.integers(4, 40),
)
def test_speculation_is_lossless_and_counts_every_call(layout, schedule, width, seed, prompt, cap, max_rows):
    model = moody(layout, seed, agreement=3)
    generate(model, prompt, schedule, width, cap, max_rows=max_rows)  # The first run also warms up.
    model.engine.calls = 0
    run = generate(model, prompt, schedule, width, cap, max_rows=max_rows)
    assert run.tokens == serial_greedy(model, prompt, cap)
    assert run.nfe == model.engine.calls == len(run.rows)
    if schedule == "branched":
        assert max(run.rows[1:], default=0) <= max_rows


@every_lane
def test_nothing_follows_eos_wherever_it_falls_in_a_block(layout, schedule):
    for length in range(12):
        text = [1 + i % 5 for i in range(length)] + [EOS]
        (lane,) = collect(race(reciting(layout, text), [0], [schedule], 4, 40))["lanes"]
        assert (lane["tokens"], lane["stop_reason"]) == (text, "eos")
        assert "$" not in lane["text"]
        last = lane["steps"][-1]
        shown = last["draft"] + last["verifier"] + [cell for branch in last["branches"] for cell in branch["cells"]]
        assert max(cell["position"] for cell in shown) == length
        assert not last["kept"]
        assert sum(len(step["emitted"]) for step in lane["steps"]) == length + 1


@every_lane
@pytest.mark.parametrize("draft", [EOS, MASK])
def test_a_drafter_stuck_on_a_special_token_changes_nothing(layout, schedule, draft):
    text = [1, 2, 3, 4, 5, 1, 2, EOS]
    assert generate(reciting(layout, text, draft), [0], schedule, 4, 40).tokens == text


@every_lane
@pytest.mark.parametrize(("cap", "length", "reason"), [(3, 3, "length"), (4, 4, "eos"), (5, 4, "eos")])
def test_the_first_of_eos_and_the_cap_wins(layout, schedule, cap, length, reason):
    run = generate(reciting(layout, [1, 2, 3, EOS]), [0], schedule, 7, cap)
    assert (len(run.tokens), run.stop_reason) == (length, reason)


@every_lane
@pytest.mark.parametrize("cap", [1, 2, 4, 5, 6])
def test_a_perfect_drafter_stops_exactly_at_the_cap(layout, schedule, cap):
    (lane,) = collect(race(reciting(layout, [1] * 20), [0], [schedule], 4, cap))["lanes"]
    assert len(lane["tokens"]) == sum(len(step["emitted"]) for step in lane["steps"]) == cap


@every_lane
def test_the_context_limit_is_reached_but_not_passed(layout, schedule):
    model = reciting(layout, [1] * 50, context=40)
    with pytest.raises(InputError, match="context of 40"):
        generate(model, [0] * 30, schedule, 32, 11)
    assert len(generate(model, [0] * 30, schedule, 32, 10).tokens) == 10


@pytest.mark.parametrize("width", [1, 4, 7])
def test_rows_follow_table_2(width):
    block, model = width + 1, moody("block")
    assert set(generate(model, [1, 2, 3], "linear", width, 30).rows[1:]) == {block}
    assert set(generate(model, [1, 2, 3], "packed", width, 30).rows[1:]) == {2 * block}
    assert set(generate(model, [1, 2, 3], "quadratic", width, 30).rows[1:]) == {block * (block + 1)}


@pytest.mark.parametrize("schedule", SPECULATIVE[:3])
def test_greedy_and_sampling_share_their_start_up_call(schedule):
    first = [generate(moody("block"), [1, 2, 3], schedule, 4, 9, temperature=t).rows[0] for t in (0, 1)]
    assert first == [3 if schedule == "linear" else 3 + 5] * 2


def test_figure_2():
    step, following = iteration_by_hand(["sat", "in", "a"])

    def words(cells):
        return [TOY_WORDS[cell["id"]] for cell in cells]

    assert words(step["verifier"]) == ["sat", "on", "a", "warm"]
    assert words(step["branches"][0]["cells"]) == ["ran", "to", "a", "warm"]
    assert step["accepted"] == 1
    assert words(following["draft"]) == ["a", "warm"]
    assert [token["origin"] for token in step["emitted"]] == ["draft", "correction"]
    assert step["kept"] == [cell["position"] for cell in step["branches"][0]["cells"][2:]]


@given(st.sampled_from(LAYOUTS), st.integers(1, 8), st.lists(st.integers(0, 10), min_size=1, max_size=40))
def test_theorem_3_2_packed_never_needs_more_calls_under_assumption_3_1(layout, width, horizons):
    def propose(context, position):  # It is right once the context is within the position's horizon.
        return certain(1 if position - len(context) < horizons[(position - 1) % len(horizons)] else 2)

    model = scripted(layout, lambda *_: certain(1), propose)
    packed, linear = (generate(model, [0], name, width, len(horizons)).nfe for name in ("packed", "linear"))
    assert packed <= linear


@every_layout
def test_branched_always_prepares_branch_zero_and_keeps_drafts_within_the_width(layout):
    (lane,) = collect(race(moody(layout, agreement=6), [0], ["branched"], 6, 60, max_rows=24))["lanes"]
    steps = [step for step in lane["steps"] if step["verifier"]]
    assert all(step["branches"][0]["after"] == 0 and len(step["draft"]) <= 6 for step in steps)
    assert layout == "aligned" or any(len(step["branches"]) > 1 for step in steps)


def test_lanes_take_turns_by_their_clocks_and_lane_order_changes_no_count():
    model = replace(moody("block"), warmed=set())
    events = list(race(model, [1], SCHEDULES, 4, 30))
    clocks = [0.0] * len(SCHEDULES)
    for event in (event for event in events if event["event"] == "step" and event["lane"] != 1):
        unfinished = [clock for lane, clock in enumerate(clocks) if lane != 1 and clock is not None]
        assert clocks[event["lane"]] == min(unfinished)
        done = event["step"]["emitted"][-1]["position"] == 29
        clocks[event["lane"]] = None if done else event["step"]["calls"][-1]["seconds"]
    backwards = collect(race(model, [1], SCHEDULES[::-1], 4, 30))["lanes"][::-1]
    assert [lane["nfe"] for lane in backwards] == [lane["nfe"] for lane in collect(events)["lanes"]]


def test_closing_a_race_stops_it_within_one_call():
    model = moody("block")
    events = race(model, [1], SCHEDULES, 4, 200)
    for _ in range(60):
        before = model.engine.calls
        next(events)
        assert model.engine.calls - before <= 1
    calls = model.engine.calls
    events.close()
    assert model.engine.calls == calls
