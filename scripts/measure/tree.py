"""Measure Packed-Tree's tokens a call if rows were free and planning were not, as on a GPU. Nothing is timed.

    python -m scripts.measure.tree RESULTS_FOLDER BUDGET

The folder holds a greedy `packed-ss bench` run with the `tree` lane. Its prompts are decoded again within BUDGET rows.
"""

import sys
from pathlib import Path

import decoding
from decoding.bench.folder import ResultFolder
from decoding.bench.schema import Response
from decoding.bench.statistics import summarise
from decoding.engines.graphs import FREE_ROWS


def with_free_rows(model: decoding.Model, response: Response, budget: int) -> Response:
    """Decode a stored response's prompt again, and return the response with the new counts of calls."""
    model.engine.cost_curve = FREE_ROWS
    prompt = response.get("messages", response["prompt"])
    run = decoding.generate(model, prompt, "tree", max_new_tokens=response["max_new_tokens"], max_rows=budget)
    if run.tokens != response["tokens"]:
        sys.exit(f"Prompt {response['prompt_index'] + 1} has another answer now. Run the benchmark again.")
    return response | {"nfe": run.nfe, "tuned_calls": run.tuned_calls}


def main(folder: Path, budget: int) -> None:
    responses = ResultFolder(folder).responses()
    model = decoding.load(responses[0]["model"], dtype=responses[0].get("dtype"))
    freed = [with_free_rows(model, each, budget) if each["schedule"] == "tree" else each for each in responses]
    for row in summarise(freed):
        print(f"{row['title']}: {row['tokens_per_nfe']:.2f} tokens per NFE")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
