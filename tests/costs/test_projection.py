"""Check the model of cost against arithmetic done by hand, published speeds, known shapes and the browser's copy."""

import json
import random
import re
import subprocess
from dataclasses import asdict
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import decoding
from decoding import InputError
from decoding.bench.conclusion import causes
from decoding.core.cost import ModelSize
from decoding.costs import workloads
from decoding.costs.depths import Figures, depths_of, explain, workload_at
from decoding.costs.machines import hardware_table, machine_named, published_errors
from decoding.costs.pricing import bytes_needed, call_seconds, parts
from decoding.costs.projection import Setup, in_proportion, project
from decoding.costs.shapes import find_shape, size_from_config
from decoding.network.shapes import SHAPES
from decoding.traces.diagnosis import why_it_loses
from scripts.serving import ROOT
from tests.conftest import DATA, NEMOTRON, PROBLEM

SHARED = json.loads((DATA / "shared-costs.json").read_text(encoding="utf-8"))
RACE = DATA / "format-3" / "draft-race.json"
LLAMA = SHAPES["llama-3.1-8b"].size


def test_llama_8b_by_hand():
    machine = machine_named("H100") | {
        "bandwidth": 1e12,
        "cache_bandwidth": 1e12,
        "flops": 1e14,
        "attention_flops": 1e14,
    }
    assert LLAMA.parameters == 8_030_261_248  # Its model card says so.
    price = parts(machine, LLAMA, 10, 996, 4)
    # It has 15 GB of weights, and takes 15 GFLOP a row and 128 KiB of cache a token.
    assert price[1:4] == pytest.approx((0.015, 40 * 15e9 / 1e14, 10_000 * 131_072 / 1e12), rel=0.002)


def test_the_speeds_that_test_it_are_not_those_that_it_was_fitted_to_and_they_give_its_range():
    fitted, tested = published_errors("fitted_to"), published_errors("tested_on")
    assert all(abs(row["share"] - 1) < 0.1 for row in fitted)
    assert not {row["tokens_per_s"] for row in fitted} & {row["tokens_per_s"] for row in tested}
    low, high = machine_named("h100")["range"]
    assert all(low <= row["share"] <= high for row in tested if not row.get("eager"))
    assert f"{low:.0%} to" in machine_named("h100")["accuracy"]


@given(st.sampled_from(list(hardware_table()["devices"])), *[st.integers(1, 5000)] * 3)
def test_more_of_anything_costs_more_and_sharing_a_call_costs_less_than_two(device, batch, context, rows):
    def cost(*call):
        return call_seconds(machine_named(device), LLAMA, *call)

    alone = cost(batch, context, rows)
    assert alone < min(cost(batch + 1, context, rows), cost(batch, context + 1, rows), cost(batch, context, rows + 1))
    assert cost(2 * batch, context, rows) < 2 * alone


def random_size(rng):
    weights_read = rng.randrange(10**8, 10**10)
    experts = rng.choice([0, 10**11])
    return ModelSize(
        query_width=rng.randrange(1, 5000),
        key_width=rng.choice([0, rng.randrange(1, 2000)]),
        window_width=rng.choice([0, rng.randrange(1, 2000)]),
        window=rng.choice([128, 4096]),
        state=rng.choice([0, 10**7]),
        weight_bits=rng.choice([0, 4, 8]),
        layers=rng.randrange(1, 90),
        parameters=weights_read + experts,
        weights_read=weights_read,
        experts=experts,
        experts_read=weights_read // 2 if experts else 0,
    )


def test_the_browser_projects_random_setups_alike():
    rng = random.Random(0)
    trace = decoding.read_trace(RACE)
    cases, expected = [], []
    raced, small = (ModelSize(**notes["size"]) for notes in (trace["model"], trace["model"]["draft_model"]))
    for _ in range(200):
        machine = machine_named(rng.choice(list(hardware_table()["devices"])))
        size = random_size(rng)
        batch = rng.choice([1, rng.randrange(1, 300)])
        context = rng.randrange(1, 20_000)
        planning = rng.random()
        rates = sorted((rng.random() for _ in range(3)), reverse=True)
        cost = rng.random()
        given = rng.choice([rates, rates[:1], []])
        tokens = rng.choice([None, round(1 + sum(rates), 2)])
        own = Figures(tokens, rng.choice([None, 3, round(rng.uniform(1, 12), 2)]), given, rng.choice([1, rng.random()]))
        priced = Setup(machine, size, in_proportion(small, raced, size), planning)
        try:
            depths, assumed = depths_of(own)
            lanes = [workload_at(depth, own.share, cost) for depth in depths]
            said = [explain(depths, lanes, priced, batch, context), *assumed]
        except InputError as error:
            lanes, said = [], [str(error)]
        points = project(workloads.of_race(trace) + lanes, priced, batch, context)
        loss = [1 + sum(rates), 3, sum(rates), 3 * rng.random(), cost]
        setup = {"machine": machine, "size": size._asdict(), "batch": batch, "context": context, "planningMs": planning}
        cases.append({"setup": setup, "figures": asdict(own), "draftCost": cost, "loss": loss})
        figures = [[point["tokens_per_s"], point["speed_over_plain"], point["fits"]] for point in points]
        approximate = [pytest.approx(each, rel=1e-3) for each in figures]
        expected.append({"points": approximate, "said": said, "why": why_it_loses(*loss)})
    for words in ("too deep", "too shallow", "no width pays", "stops paying", "no depth fits", "Correct one"):
        assert any(words in each["said"][0] for each in expected)
    request = json.dumps({"trace": trace, "cases": cases})
    printed = subprocess.check_output(["node", ROOT / "tests/js/project.js"], input=request, text=True)
    assert json.loads(printed) == expected


@pytest.fixture
def size_of(tmp_path):
    def size(**config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return size_from_config(tmp_path / "config.json")

    return size


def test_transformers_and_our_own_shape_agree_on_llama(size_of):
    assert size_of(**SHARED["sizes"][0]["config"])[:5] == LLAMA[:5]


@pytest.mark.parametrize("model_type", ["llama", "nemotron_labs_diffusion"])
def test_a_quantised_model_has_the_shape_of_the_plain_one(tmp_path, model_type):
    config = json.loads((NEMOTRON / "config.json").read_text()) | {"model_type": model_type, "auto_map": {}}
    shapes = []
    for extra in ({}, {"quantization_config": {"quant_method": "fp8"}}):
        (tmp_path / "config.json").write_text(json.dumps(config | extra))
        shapes.append(find_shape(str(tmp_path / "config.json")))
    assert shapes[0] == shapes[1]


def test_experts_windows_recurrent_layers_and_quantisation_are_priced(size_of):
    machine, mixtral = machine_named("h100"), size_of(model_type="mixtral")
    assert mixtral.parameters == pytest.approx(46.7e9, rel=0.01)
    assert mixtral.weights_read == pytest.approx(12.8e9, rel=0.01)
    assert parts(machine, mixtral, 1, 1, 8).weights > 3 * parts(machine, mixtral, 1, 1, 1).weights

    def bytes_a_token(size):
        return (bytes_needed(machine, size, 1, 20_000) - bytes_needed(machine, size, 1, 10_000)) / 10_000

    assert bytes_a_token(size_of(model_type="mistral", sliding_window=4096)) == 0
    layers = {"num_hidden_layers": 6, "layer_types": ["sliding_attention"] * 5 + ["full_attention"]}
    assert size_of(model_type="gemma4", text_config=layers | {"sliding_window": 1024}).window == 1024
    assert bytes_a_token(size_of(model_type="qwen3_5_text")) == 8 * 2 * 4 * 256 * 2  # Only 8 of 32 layers attend.
    in_fp8 = size_of(**SHARED["sizes"][0]["config"], quantization_config={"quant_method": "fp8"})
    assert bytes_needed(machine, in_fp8, 1, 0) == LLAMA.parameters


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "llama4_text", "num_hidden_layers": 2}, "cannot be priced"),
        ({"model_type": "llama", "quantization_config": {"quant_method": "new"}}, "how many bits"),
        ({"hidden_size": 8}, "model_type"),
    ],
)
def test_what_cannot_be_priced_gets_no_figure(size_of, config, cause):
    with pytest.raises(decoding.ExplorerError, match=cause):
        size_of(**config)


@pytest.mark.parametrize(
    ("acceptance", "cost", "batch", "said"),
    [
        ("0.6,0.3,0.1", 0.15, 1, "the best width is 2, at 1.4"),
        ("0.6,0.3,0.1", 0.7, 1, "cause is the draft's cost.*60% are accepted. It would break even at 72%"),
        ("0.6,0.3,0.1", 0.01, 1024, "no width pays.*cause is the rows' cost"),
        ("0.1,0.05", 0.15, 1, "cause is low acceptance"),
    ],
)
def test_acceptance_alone_gives_the_best_width_or_the_cause(cli, acceptance, cost, batch, said):
    flags = ["--model", "llama-3.1-8b", "--hardware", "h100", "--batch", batch, "--context", 128, "--json"]
    _, out, err = cli("project", "--acceptance", acceptance, "--draft-cost", cost, *flags)
    assert re.search(said, " ".join(err.split()))
    widths = range(1, acceptance.count(",") + 2)
    assert [(point["schedule"], point["width"]) for point in json.loads(out)] == [("draft", width) for width in widths]


def diagnosed(cli, *figures, model="llama-3.1-8b", batch=1):
    flags = ["--model", model, "--hardware", "h100", "--batch", batch, "--context", 128, "--json"]
    status, out, err = cli("project", *figures, *flags)
    assert status == 0, err
    return json.loads(out), " ".join(err.split())


def test_a_draft_that_is_too_deep_is_told_so(cli):
    _, said = diagnosed(cli, "--acceptance", "[0.702, 0.431, 0.240, 0.130, 0.069]", "--draft-cost", 0.35)
    assert "the best width is 1, at 1.25" in said
    assert "Yours, W = 5, runs at 0.93×: a call wins 2.57 tokens" in said
    assert "too deep: the guesses from W = 1 to W = 5 add 0.87 tokens for 1.40 plain calls" in said


def test_one_overall_rate_compares_depths_as_the_tokens_that_it_implies_do(cli):
    points, said = diagnosed(cli, "--acceptance", "70%", "--guesses", 5, "--draft-cost", 0.15)
    assert [point["width"] for point in points] == list(range(1, 9))
    assert "Yours, W = 5" in said
    assert "a call wins 4.50 tokens" in said
    assert diagnosed(cli, "--tokens", 4.5, "--guesses", 5, "--draft-cost", 0.15) == (points, said)


def test_no_depth_is_recommended_that_does_not_fit(cli):
    figures = ["--acceptance", 0.99, "--guesses", 64, "--draft-cost", 0]
    points, said = diagnosed(cli, *figures, batch=3000)
    assert points[0]["fits"] > points[-1]["fits"]
    best = int(re.search(r"the best (?:width )?is (\d+)", said)[1])
    assert points[best - 1]["fits"]
    assert "no depth fits in memory" in diagnosed(cli, *figures, model="llama-3.1-70b")[1]


@given(st.floats(1, 30), st.floats(0, 1), st.floats(0.01, 1))
def test_the_users_own_depth_always_has_the_tokens_and_rows_that_were_given(guesses, rate, share):
    depths, _ = depths_of(Figures(1 + rate * guesses * (1 - 1e-9), guesses, (), share))
    (own,) = [workload_at(depth, share, 0) for depth in depths if depth.is_own]
    assert own.tokens == pytest.approx(1 + share * rate * guesses, abs=1e-6)
    assert sum(rows * count for rows, count in own.calls.items()) == pytest.approx(1 + share * guesses)


@pytest.mark.parametrize(
    ("acceptance", "cost", "cause"),
    [("0.3,0.6", 0.1, "cannot rise"), ("60,30", 0.1, "from 0 to 1"), ("nan", 0.1, "from 0 to 1"), ("0.5", -1, "cost")],
)
def test_figures_that_cannot_be_right_are_refused(cli, acceptance, cost, cause):
    status, _, said = cli("project", "--acceptance", acceptance, f"--draft-cost={cost}", "--model", "llama-3.1-8b")
    assert status == 2
    assert cause in said


def test_a_lane_that_lost_a_benchmark_is_told_why():
    common = {"recommended": True, "ours": True, "width": None, "nfe": 100}
    plain = common | {"schedule": "ar", "wall_s": 1.0, "model_s": 0.9, "guesses": 0}
    lost = common | {"schedule": "draft", "title": "Draft", "wall_s": 2.5, "model_s": 1.2, "guesses": 200}
    lost |= {"tokens_per_nfe": 2.2, "acceptance_rate": 0.6, "speed_over_plain": 0.88}
    (said,) = causes([plain, lost])
    assert "the draft's cost: a call wins 2.20 tokens but costs 2.50 plain calls, of which 0.30 is for" in said
    assert said.endswith("It would break even at 75%.")


@pytest.fixture
def projected(cli, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SHARED["sizes"][0]["config"]), encoding="utf-8-sig")

    def run(source, *flags):
        status, out, said = cli("project", source, "--model", tmp_path, "--hardware", "h100", "--json", *flags)
        assert status == 0, said
        assert "This is a projection" in said
        return {(point["schedule"], point["batch"], point["context"]): point for point in json.loads(out)}

    return run


def test_a_large_batch_loses_and_a_long_context_wins_it_back(projected):
    points = projected(RACE, "--batch", "1,16,256", "--context", "128,32768")
    gains = [points["packed", batch, 128]["speed_over_plain"] for batch in (1, 16, 256)]
    assert all(more > less for more, less in pairwise(gains))
    assert gains[0] > 1 > gains[-1]
    assert (points["packed", 256, 32768]["speed_over_plain"] > 1, points["packed", 256, 32768]["fits"]) == (True, False)
    assert points["ar", 1, 128]["tokens_per_s"] == pytest.approx(158, rel=0.2)
    assert {point["speed_over_plain"] for key, point in points.items() if key[0] == "ar"} == {1}
    dearer = projected(RACE, "--draft-model", "llama-3.1-8b", "--batch", "1", "--context", "128")
    assert dearer["draft", 1, 128]["speed_over_plain"] < 1 < points["draft", 1, 128]["speed_over_plain"]


def test_a_folder_and_a_race_of_one_prompt_hold_the_same_work(cli, projected, tmp_path, classroom_model):
    (tmp_path / "one.txt").write_text(PROBLEM)
    lanes = ["ar", "linear", "packed", "draft"]
    flags = ["--model", "classroom", "--device", "cpu", "--schedules", ",".join(lanes), "--out", tmp_path / "run"]
    assert cli("bench", "--prompts", tmp_path / "one.txt", *flags)[0] == 0
    responses = [json.loads(line) for line in (tmp_path / "run" / "responses.jsonl").read_text().splitlines()]
    raced = workloads.of_race(decoding.collect(decoding.race(classroom_model, PROBLEM, lanes)))
    for one, other in zip(workloads.of_benchmark(responses), raced, strict=True):
        assert (one.tokens, one.calls, one.draft_calls) == (other.tokens, other.calls, other.draft_calls)
    assert len(projected(tmp_path / "run")) == 4 * 3 * 2


def test_the_same_calls_give_the_same_figures_however_long_they_took(projected, tmp_path):
    trace = json.loads(RACE.read_text())
    for call in (call for lane in trace["lanes"] for step in lane["steps"] for call in step["calls"]):
        call["planning"] = 3.0
    (tmp_path / "busy.json").write_text(json.dumps(trace))
    usual = projected(RACE)
    assert projected(tmp_path / "busy.json") == usual
    assert projected(RACE, "--planning-ms", 50)["packed", 1, 512]["speed_over_plain"] < 1


def test_what_earlier_releases_stored_is_projected_too(projected):
    assert projected(DATA / "format-1" / "race.json")
    assert projected(next(path.parent for path in (DATA / "format-1").rglob("run.json")))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--hardware", "h1000"], "h100"),
        (["--hardware", "t4", "--dtype", "bfloat16"], "has no bfloat16"),
        (["--batch", "0"], "--batch must be"),
        (["--model", "no-such-model"], "a folder with a config.json"),
        (["--costs", RACE], "not a file of costs"),
        (["--model", DATA / "setdlm-tiny" / "checkpoint"], "config"),
    ],
)
def test_bad_input_names_its_cause(cli, flags, cause):
    status, _, said = cli("project", RACE, *flags)
    assert (status, cause in said) == (2, True)
