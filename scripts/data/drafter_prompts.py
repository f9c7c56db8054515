"""Write the prompts that the shipped drafters were trained on.

    python -m scripts.data.drafter_prompts DATA_FOLDER --model HuggingFaceTB/SmolLM2-1.7B-Instruct > prompts.jsonl

DATA_FOLDER holds the public sets that docs/models.md lists. Only their training portions become prompts. The model
invents many more, by writing the user's turn itself. Any prompt that is like a measuring prompt is left out.
"""

import argparse
import json
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from decoding.prompts.wording import WORDINGS, maths_prompt
from scripts.data.everyday_prompts import entries, everyday_prompts

OPENINGS = """What is|What are|What's the|What is the difference between|What should I|What happened|What would|Why|
Why is|Why do|Why does|How do I|How can I|How do|How does|How many|How much|Who was|Who|When|Where|Which|Is|Is it|Are|
Should I|Can I|Can you|Could you|Do you|Does|Tell me|Tell me about|Tell me a|Give me|Give me five|Give me three|
Explain|Explain how|Explain why|Describe|List|Name|Suggest|Recommend|Plan|Compare|Summarize|Translate|Write|Write a|
Write a short|Write a poem about|Write a story about|Write an email|Draft a|Create a|Make a|Imagine|Pretend you are|
Help me|I|I want to|I need|I'm|My|Hi,|Please"""
INVENTED_TOKENS, INVENTED_AT_ONCE = 40, 2048
LONGEST = 700  # characters
FILLER = set(
    """a about an and are be between can could did do does explain for from get give how i in into is it m me my of on
    or s should short tell the to was we what where who why write you""".split()  # noqa: SIM905
)


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def public_prompts(folder: Path) -> Iterator[str]:
    questions = [row["question"] for row in read(folder / "gsm8k-train-first3000.jsonl")]
    yield from questions[:1200]
    yield from map(maths_prompt, questions[1200:])
    for row in read(folder / "mbpp.jsonl"):
        if row["task_id"] >= 511:
            yield row["text"]
            yield WORDINGS[1].mbpp_prompt(row["text"], row["test_list"])
    for row in read(folder / "self-instruct-seed.jsonl") + read(folder / "self-instruct-user.jsonl")[:200]:
        yield f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip()


def invented_prompts(name: str, attempts: int) -> Iterator[str]:
    """Each is cut at the end of its last whole sentence, or dropped if it has none."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer: Any = AutoTokenizer.from_pretrained(name, padding_side="left")
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    model.to(device)
    rng, openings = random.Random(0), entries(OPENINGS)
    torch.manual_seed(0)
    for _ in range(0, attempts, INVENTED_AT_ONCE):
        starts = [f"<|im_start|>user\n{opening}" for opening in rng.choices(openings, k=INVENTED_AT_ONCE)]
        inputs = tokenizer(starts, return_tensors="pt", padding=True).to(device)
        written = model.generate(**inputs, do_sample=True, top_k=200, max_new_tokens=INVENTED_TOKENS)
        for text in tokenizer.batch_decode(written, skip_special_tokens=True):
            if sentences := re.match(r"user\n(.{10,}[.?!])(\s|$)", text):
                yield sentences[1]


def subject(prompt: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"\w+", prompt.lower()) if word not in FILLER)


def measuring_prompts(folder: Path) -> list[str]:
    everyday = (folder / "everyday.txt").read_text(encoding="utf-8").splitlines()
    return everyday + [row["turns"][0] for row in read(folder / "mt-bench.jsonl")]


def unlike(measuring: Iterable[str], prompts: Iterable[str]) -> list[str]:
    """Those that do not hold every telling word of any measuring prompt. So a rewording is left out too."""
    subjects = [subject(prompt) for prompt in measuring]
    return [prompt for prompt in prompts if not any(map(subject(prompt).issuperset, subjects))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True, help="a Hub id or folder, with ChatML's markers")
    parser.add_argument("--attempts", type=int, default=80_000, help="how many prompts it tries to invent")
    options = parser.parse_args()
    found = [*public_prompts(options.folder), *everyday_prompts(), *invented_prompts(options.model, options.attempts)]
    for prompt in unlike(measuring_prompts(options.folder), dict.fromkeys(found)):
        if len(prompt) <= LONGEST:
            print(json.dumps({"prompt": prompt}))


if __name__ == "__main__":
    main()
