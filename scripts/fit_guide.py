"""Fit Packed-Tree's guide for the shipped drafter, from the answers that a `packed-ss train` run has stored.

python scripts/fit_guide.py TRAINING_FOLDER
"""

import sys
from pathlib import Path

import decoding
from decoding.assets import asset
from decoding.models.drafters import save_guide
from decoding.training.drafter import stored_examples
from decoding.training.guide import fit_guide

OBSERVING_SECONDS = 240

if __name__ == "__main__":
    examples = stored_examples(Path(sys.argv[1]), seed=0)
    guide = fit_guide(decoding.load("smollm2-135m"), examples, OBSERVING_SECONDS, lambda *_: None)
    save_guide(asset("models", "smollm2-135m-drafter"), guide)
    print(f"{len(guide.phrases):,} phrases from {len(examples):,} answers")
