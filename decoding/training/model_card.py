"""The card is the README.md of a drafter's folder. It says what the drafter is, and which files are safe to share."""

from pathlib import Path

from decoding.files import write_atomically

CARD_FILE = "README.md"
CARD = """\
---
tags:
- packed-ss-drafter
- speculative-decoding
---

# A drafter for {base}

With this drafter, {base} guesses several of its own tokens in one call, as
[Packed-SS](https://arxiv.org/abs/2610.33379) needs. It holds mask embeddings, a LoRA that acts on mask rows alone, and
a sequential head. It changes how many calls an answer takes, and never what the model writes.

    packed-ss race "Why is the sky blue?" --model {base} --adapter FOLDER

## Files to share

`drafter.json`, `drafter-*.safetensors`, `head-*.safetensors` and this card are the whole drafter. In this folder, run:

    hf upload YOUR-NAME/YOUR-DRAFTER . --include "drafter*" --include "head-*" --include README.md

After that, `--adapter YOUR-NAME/YOUR-DRAFTER` works in place of the folder. On a Space, set `PACKED_SS_MODEL` to the
base model and `PACKED_SS_ADAPTER` to this one.

They hold no prompt and no answer as text. But they were learnt from the answers, and the head lists the tokens that
were commonest in them. So treat a drafter that learnt from confidential prompts as confidential too.

## Files to keep private

| Files | What they reveal |
|---|---|
| `training-answers.json` | **Every prompt and every answer**, as token ids that anyone can decode |
| `training-states-*.pt` | **The prompts that were answered, and their answers**, with the model's states |
| `training-marks.txt` | After `--start-from`, whether a prompt that someone can guess was trained on |
| `training-state.pt`, `training-head.pt` | No text. They hold the optimisers' states |

Only `packed-ss train` needs these, to resume or extend this run. They are most of the folder's size, and can be
deleted. `packed-ss bench` can then no longer tell which prompts the drafter learnt from.
"""


def write_card(folder: Path, base: str) -> None:
    """Write the card unless the folder has a README, which may be the user's own or their edit of ours."""
    if not (folder / CARD_FILE).exists():
        write_atomically(folder / CARD_FILE, CARD.format(base=base))
