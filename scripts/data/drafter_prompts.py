"""Write the prompts that the shipped drafters were trained on.

    python -m scripts.data.drafter_prompts DATA_FOLDER > prompts.jsonl

DATA_FOLDER holds the public sets that docs/models.md lists. Only their training portions become prompts, beside
everyday ones from templates. Any prompt that is like a measuring prompt is left out.
"""

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from decoding.prompts.wording import maths_prompt, mbpp_task
from scripts.data.everyday_prompts import everyday_prompts

LONGEST = 700  # characters
FILLER = set(
    """a about an and are be between can could did do does explain for from get give how i in into is it m me my of on
    or s should short tell the to was we what where who why write you""".split()  # noqa: SIM905
)


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def public_prompts(folder: Path) -> Iterator[str]:
    questions = [row["question"] for row in read(folder / "gsm8k-train-first3000.jsonl")]
    yield from questions[:400]
    yield from map(maths_prompt, questions[400:800])
    for row in read(folder / "mbpp.jsonl"):
        if row["task_id"] >= 511:
            yield mbpp_task(row["text"], row["test_list"]) if row["task_id"] % 2 else row["text"]
    for row in read(folder / "self-instruct-seed.jsonl") + read(folder / "self-instruct-user.jsonl")[:200]:
        yield f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip()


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
    options = parser.parse_args()
    found = [*public_prompts(options.folder), *everyday_prompts()]
    for prompt in unlike(measuring_prompts(options.folder), dict.fromkeys(found)):
        if len(prompt) <= LONGEST:
            print(json.dumps({"prompt": prompt}))


if __name__ == "__main__":
    main()
