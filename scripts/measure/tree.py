"""Packed-Tree's figures that a benchmark's own report lacks: tables of docs/benchmarks.md and docs/performance.md.

    python -m scripts.measure.tree RESULTS_FOLDER [BUDGET ...]

The folder holds a greedy `packed-ss bench` run with the `ar` and `tree` lanes. For each BUDGET of rows its prompts
are decoded again as on a GPU, where rows are free and planning is not. Those runs are counted, not timed.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import decoding
from decoding.bench.folder import ResultFolder
from decoding.bench.statistics import summarise
from decoding.engines.graphs import FREE_ROWS
from decoding.files import Json
from decoding.traces.loops import loops


def with_interval(row: Json, ratio: str) -> str:
    return f"{row[ratio]:.2f} [{row[f'{ratio}_low']:.2f}, {row[f'{ratio}_high']:.2f}]"


def lane(responses: Sequence[Json], schedule: str, baseline: str = "ar") -> Json:
    return next(row for row in summarise(responses, baseline) if row["schedule"] == schedule)


def with_free_rows(model: decoding.Model, response: Json, budget: int) -> Json:
    model.engine.cost_curve = FREE_ROWS
    prompt = response.get("messages", response["prompt"])
    run = decoding.generate(model, prompt, "tree", max_new_tokens=response["max_new_tokens"], max_rows=budget)
    if run.tokens != response["tokens"]:
        sys.exit(f"Prompt {response['prompt_index'] + 1} has another answer now. Run the benchmark again.")
    return response | {"nfe": run.nfe, "tuned_calls": run.tuned_calls}


def main(folder: Path, budgets: list[int]) -> None:
    responses = ResultFolder(folder).responses()
    trees = [response for response in responses if response["schedule"] == "tree"]
    others = [response for response in responses if response["schedule"] != "tree"]
    for row in summarise(responses):
        outside = row["non_model_s"] / row["wall_s"]
        lead = with_interval(lane(responses, "tree", row["schedule"]), "throughput_ratio")
        print(f"{row['title']}: {outside:.1%} outside the model; Packed-Tree's speed over it is {lead}")
    for looping in (True, False):
        if chosen := [response for response in trees if loops(response["tokens"]) == looping]:
            rate = lane(chosen, "tree")["tokens_per_nfe"]
            print(f"{len(chosen)} answers that {'loop' if looping else 'do not loop'}: {rate:.2f} tokens per NFE")
    for budget in budgets:
        model = decoding.load(responses[0]["model"])
        freed = others + [with_free_rows(model, response, budget) for response in trees]
        print(f"{budget} free rows: {lane(freed, 'tree')['tokens_per_nfe']:.2f} tokens per NFE")
        for rival in sorted({"packed", "branched"} & {response["schedule"] for response in others}):
            print(f"  over {rival}'s:", with_interval(lane(freed, "tree", rival), "tokens_per_nfe_ratio"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [*map(int, sys.argv[2:])])
