"""Measure a Packed-SS answer's time and memory at ten times the usual prompt and output, for docs/performance.md.

python -m scripts.measure.scaling
"""

from dataclasses import replace

import psutil

import decoding
from decoding.races.racing import plan_race
from decoding.races.runner import Runner, cache_capacity, warm_up
from decoding.races.settings import RaceOptions

SIZES = [(200, 128), (2000, 128), (200, 1280), (2000, 1280)]
"""Each pair is a prompt's tokens and an answer's."""
REQUEST = "Count from 1 to 1000, one number on each line."
FILLER = "The mill stands by the river, and the ducks swim past it. "


def main() -> None:
    model, process = decoding.load("smollm2-135m", device="cpu"), psutil.Process()
    filler_tokens = len(model.prompt_ids(2 * FILLER + REQUEST, 1)) - len(model.prompt_ids(FILLER + REQUEST, 1))
    for prompt_tokens, new_tokens in SIZES:
        prompt = FILLER * (prompt_tokens // filler_tokens) + REQUEST
        plan = plan_race(model, prompt, RaceOptions(["packed"], max_new_tokens=new_tokens))
        list(warm_up(model, plan.encoded.ids, plan.lanes, cache_capacity(model, plan.encoded.ids, plan.lanes)))
        # Without stop markers, the answer reaches its cap.
        with Runner(replace(model, stops=()), plan.encoded.ids, plan.lanes[0]) as runner:
            runner.advance()
            prefill = runner.seconds
            resident = max(process.memory_info().rss for _ in runner)
            run = runner.result()
        print(
            f"{len(plan.encoded.ids)} + {len(run.tokens)} tokens: prompt {prefill:.2f} s, then "
            f"{1000 * (run.seconds - prefill) / (run.nfe - 1):.1f} ms a call, {resident / 1e9:.2f} GB resident"
        )


if __name__ == "__main__":
    main()
