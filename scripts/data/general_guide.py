"""Refit the guide of models that have none of their own, from SmolLM2's and the classroom model's training answers.

    python -m scripts.data.general_guide DRAFTER_FOLDER

DRAFTER_FOLDER is what `packed-ss train` wrote for smollm2-135m, with its training answers still in it.
"""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import decoding
from decoding.assets import asset
from decoding.prompts import classroom
from decoding.schedules.tree.features import NAMES
from decoding.schedules.tree.guide import SCORER_PARTS, Guide
from decoding.training.answers import stored_examples
from decoding.training.guide import cases, fit_scorer, observe

HIDDEN = 48
SMOLLM_ANSWERS, CLASSROOM_ANSWERS = 60, 50


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    shapes = [(len(NAMES), HIDDEN), (HIDDEN,), (HIDDEN,), (1,)]
    start = Guide(
        {part: rng.normal(0, 0.2, shape).astype(np.float32) for part, shape in zip(SCORER_PARTS, shapes, strict=True)}
    )
    smollm, small = decoding.load("smollm2-135m", adapter=folder), decoding.load("classroom")
    observations = [observe(smollm, example) for example in stored_examples(folder, 0)[:SMOLLM_ANSWERS]]
    for problem in classroom.problems(CLASSROOM_ANSWERS, "train"):
        prompt = small.prompt_ids(problem.question, 160)
        observations.append(observe(small, (prompt, decoding.generate(small, prompt, max_new_tokens=160).tokens)))
    learnt_from = [*cases(start, observations), *cases(start, observations, with_guesses=False)]
    save_file(fit_scorer(start, learnt_from).arrays(), asset("models", "general-guide.safetensors"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
