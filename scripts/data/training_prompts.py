"""Write the prompts that `packed-ss train` uses when it is given none.

    python -m scripts.data.training_prompts MT_BENCH_FILE > assets/training-prompts.txt

They come from the templates in training_prompts.toml. A prompt is left out if it is like one that the project
measures on or shows: an everyday prompt, a question of MT-Bench, or one of the page's examples and recordings.
"""

import argparse
import json
import random
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).parents[2]
FILLER = set(
    """a about an and are be between can could did do does explain for from get give how i in into is it m me my of on
    or s should short tell the to was we what where who why write you""".split()  # noqa: SIM905
)


def templated_prompts() -> list[str]:
    """Return every form of every subject in a fixed shuffled order, so that any leading part is a fair sample."""
    kinds = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["kinds"]
    prompts = [
        form.strip().format(subject.strip())
        for kind in kinds
        for form in kind["forms"].split("|")
        for subject in kind["subjects"].split("|")
    ]
    random.Random(0).shuffle(prompts)
    return list(dict.fromkeys(prompts))


def own_measuring_prompts() -> list[str]:
    """Return the prompts of this repository that no drafter may learn from."""
    everyday = (ROOT / "tests/data/everyday.txt").read_text(encoding="utf-8").splitlines()
    examples, gallery, held_out = (
        json.loads((ROOT / "assets" / name).read_text(encoding="utf-8"))
        for name in ("examples.json", "gallery.json", "held-out.json")
    )
    shown = [prompt for group in examples.values() for prompt in group.values()]
    return everyday + shown + [entry["prompt"] for entry in [*gallery.values(), *held_out] if "prompt" in entry]


def content_words(prompt: str) -> frozenset[str]:
    """Return the prompt's words without the filler, and without a plural's s."""
    return frozenset(word.removesuffix("s") for word in re.findall(r"\w+", prompt.lower()) if word not in FILLER)


def unlike(measuring: Iterable[str], prompts: Iterable[str]) -> list[str]:
    """Keep the prompts that do not hold every content word of a measuring prompt. So a rewording is left out too."""
    subjects = [content_words(prompt) for prompt in measuring]
    return [prompt for prompt in prompts if not any(map(content_words(prompt).issuperset, subjects))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mt_bench", type=Path, help="MT-Bench's questions, as JSON Lines")
    lines = parser.parse_args().mt_bench.read_text(encoding="utf-8").splitlines()
    measuring = own_measuring_prompts() + [json.loads(line)["turns"][0] for line in lines]
    print("\n".join(unlike(measuring, templated_prompts())))


if __name__ == "__main__":
    main()
