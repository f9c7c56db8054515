"""Generate the classroom models' task: seeded word problems with worked, checkable answers."""

import random
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Split = Literal["train", "test"]
Facts = dict[str, int | str]
"""These fill the blanks of a problem: its numbers (see `Form.draw`), the names A and B, and the things T."""

NAMES = "Mia Tom Ana Ben Zoe Leo Ivy Sam Noor Kai Lena Omar Yuki Ravi Eva Max".split()  # noqa: SIM905
THINGS = "apples pens shells stickers marbles cookies cards stamps beads plums buttons balloons".split()  # noqa: SIM905
ROUND_NUMBERS = [10, 15, 20, 25, 30, 40]
# A sentence's likeliest wording follows from the last number written, so greedy answers vary. Most are drawn at
# random, though, so that a draft which spans several sentences has to blend them, and fails as a real model's does.
RANDOM_WORDING = 0.8
# These words stand in for each other at even odds. Drafter and verifier settle such near ties differently, as a
# real model's do, and their low confidence is what sends them to the back under confidence order.
SYNONYMS = [
    ("gives", "makes"), ("Then", "Next", "Now"), ("find", "count"), ("So", "Therefore"), ("whole", "full"),
    ("begins", "starts"), ("still", "now"), ("other", "loose"),
]  # fmt: skip
_SYNONYMS_OF = {word: group for group in SYNONYMS for word in group}


@dataclass(frozen=True)
class Problem:
    question: str
    answer: str
    result: int


@dataclass(frozen=True)
class Form:
    """A form is one kind of problem: how its numbers are drawn, and how it may be asked and answered."""

    draw: Callable[[random.Random], Facts | None]
    """This draws the inputs a, b and c, the intermediate m and the result r. It returns None for a bad draw."""
    questions: list[str]
    sentences: list[list[str]]
    """For each sentence of the answer, this lists the alternative wordings."""


def _gain_and_loss(rng: random.Random) -> Facts | None:
    a, b, c = rng.randint(2, 12), rng.randint(2, 9), rng.randint(2, 9)
    return {"a": a, "b": b, "c": c, "m": a + b, "r": a + b - c} if a + b - c > 1 else None


def _groups(rng: random.Random) -> Facts | None:
    a, b, c = rng.randint(2, 5), rng.randint(2, 6), rng.randint(2, 9)
    return {"a": a, "b": b, "c": c, "m": a * b, "r": a * b + c}


def _comparison(rng: random.Random) -> Facts | None:
    a, b = rng.randint(3, 12), rng.randint(2, 7)
    more = rng.random() < 0.5
    m = a + b if more else a - b
    words: Facts = {"than": "more", "sign": "+", "verb": "add"}
    if not more:
        words = {"than": "fewer", "sign": "-", "verb": "subtract"}
    if m <= 1:
        return None
    return {"a": a, "b": b, "m": m, "r": a + m} | words


def _remainder(rng: random.Random) -> Facts | None:
    a, b, c = rng.randint(2, 5), rng.randint(2, 6), rng.choice(ROUND_NUMBERS)
    return {"a": a, "b": b, "c": c, "m": a * b, "r": c - a * b} if c - a * b > 1 else None


def _sharing(rng: random.Random) -> Facts | None:
    r, c, b = rng.randint(2, 5), rng.randint(2, 4), rng.randint(2, 9)
    return {"a": r * c + b, "b": b, "c": c, "m": r * c, "r": r}


_OPENING = ["Let us work through this one step at a time.", "We can solve this problem in two short steps."]
_CLOSING = ["So the answer is {r}.", "This means that the final answer is {r}.", "Therefore the answer is {r}."]

FORMS = [
    Form(
        _gain_and_loss,
        [
            "{A} has {a} {T}, buys {b} more and then gives {c} to {B}. How many {T} does {A} have now?",
            "{A} starts with {a} {T} and finds {b} more. Then {B} takes {c} of them. How many {T} are left?",
            "There are {a} {T} in a bag. {A} puts in {b} more and {B} takes {c}. How many {T} does {A} have left?",
        ],
        [
            ["At the start, {A} has {a} {T}.", "We know that {A} begins with {a} {T}."],
            [
                "Getting {b} more means that we add: {a} + {b} = {m}.",
                "Then {b} more {T} arrive, and {a} + {b} = {m}.",
                "First we add the {b} new {T}, which gives {a} + {b} = {m}.",
            ],
            [
                "After that, {B} gets {c} of them, so we subtract: {m} - {c} = {r}.",
                "Next we take away the {c} {T} that go to {B}, and {m} - {c} = {r}.",
            ],
            ["That leaves {A} with {r} {T}.", "In the end, {A} still has {r} {T}."],
            ["Now we check by going back: {r} + {c} = {m}.", "As a check, adding {c} again gives {m}."],
        ],
    ),
    Form(
        _groups,
        [
            "{A} has {a} boxes with {b} {T} in each box, and {c} loose {T}. How many {T} does {A} have in all?",
            "{A} fills {a} boxes with {b} {T} each. {B} brings {c} more. How many {T} are there in total?",
        ],
        [
            ["There are {a} boxes, and each box holds {b} {T}.", "Each of the {a} boxes has {b} {T} inside."],
            [
                "Equal groups mean that we multiply: {a} x {b} = {m}.",
                "To count the {T} in the boxes, we work out {a} x {b} = {m}.",
                "The number of {T} in the boxes is {b} x {a} = {m}.",
            ],
            [
                "There are also {c} {T} outside the boxes, so we add: {m} + {c} = {r}.",
                "Now we add the other {c} {T}, which gives {m} + {c} = {r}.",
            ],
            ["Altogether, {A} has {r} {T}.", "Counting everything, there are {r} {T} in total."],
            ["Now we check by going back: {r} - {c} = {m}.", "As a check, taking {c} away again gives {m}."],
        ],
    ),
    Form(
        _comparison,
        [
            "{A} has {a} {T}. {B} has {b} {than} {T} than {A}. How many {T} do they have together?",
            "{A} collects {a} {T}, and {B} collects {b} {than} than that. How many {T} do they collect in all?",
        ],
        [
            ["We are told that {A} has {a} {T}.", "The problem says that {A} has {a} {T}."],
            [
                "{B} has {b} {than} than that, so we {verb}: {a} {sign} {b} = {m}.",
                "To find how many {B} has, we {verb} {b}, and {a} {sign} {b} = {m}.",
            ],
            [
                "Now we add what the two friends have: {a} + {m} = {r}.",
                "Putting both piles of {T} together gives {a} + {m} = {r}.",
                "The total is the sum of both amounts, which is {a} + {m} = {r}.",
            ],
            ["Together, {A} and {B} have {r} {T}.", "Between them, the two friends have {r} {T}."],
            ["Now we check by going back: {r} - {m} = {a}.", "As a check, taking {m} away again gives {a}."],
        ],
    ),
    Form(
        _remainder,
        [
            "{A} buys {a} {T} for {b} coins each and pays with {c} coins. How much change does {A} get?",
            "A shop sells {T} for {b} coins each. {A} has {c} coins and buys {a}. How many coins are left?",
        ],
        [
            ["{A} buys {a} {T}, and each one costs {b} coins.", "The {a} {T} cost {b} coins each."],
            ["To find the full price, we multiply: {a} x {b} = {m}.", "The price of all the {T} is {b} x {a} = {m}."],
            [
                "{A} has {c} coins to pay with, so we subtract: {c} - {m} = {r}.",
                "Taking that price away from {c} coins gives {c} - {m} = {r}.",
                "The change is what remains of {c} coins, which is {c} - {m} = {r}.",
            ],
            ["After paying, {A} has {r} coins left.", "{A} walks out of the shop with {r} coins."],
            ["Now we check by going back: {r} + {m} = {c}.", "As a check, adding {m} again gives {c}."],
        ],
    ),
    Form(
        _remainder,
        [
            "A book has {c} pages. {A} reads {b} pages a day for {a} days. How many pages are left to read?",
            "For {a} days, {A} reads {b} pages each day. The book has {c} pages. How many pages remain?",
        ],
        [
            ["{A} reads for {a} days, and each day covers {b} pages.", "On each of {a} days, {A} reads {b} pages."],
            [
                "To count the pages read so far, we multiply: {a} x {b} = {m}.",
                "The number of finished pages is {b} x {a} = {m}.",
            ],
            [
                "The whole book has {c} pages, so we subtract: {c} - {m} = {r}.",
                "Taking those away from all {c} pages gives {c} - {m} = {r}.",
            ],
            ["{A} still has {r} pages to read.", "There are {r} pages left before the end of the book."],
            ["Now we check by going back: {r} + {m} = {c}.", "As a check, adding {m} again gives {c}."],
        ],
    ),
    Form(
        _sharing,
        [
            "{A} has {a} {T}, keeps {b} and shares the rest among {c} friends. How many {T} does each friend get?",
            "{A} brings {a} {T} to school and keeps {b}. {c} friends share the others equally. How many does each get?",
        ],
        [
            ["{A} has {a} {T} and keeps {b} of them.", "Out of {a} {T}, {A} holds back {b}."],
            [
                "To find how many are shared, we subtract: {a} - {b} = {m}.",
                "The number of {T} left for the friends is {a} - {b} = {m}.",
            ],
            [
                "Sharing equally among {c} friends means that we divide: {m} / {c} = {r}.",
                "We split these into {c} equal parts, and {m} / {c} = {r}.",
                "Each of the {c} friends gets the same amount, which is {m} / {c} = {r}.",
            ],
            ["Every friend goes home with {r} {T}.", "That leaves {r} {T} for each friend."],
            ["Now we check by going back: {r} x {c} = {m}.", "As a check, {c} shares of {r} make {m}."],
        ],
    ),
]


def _split_of(facts: Facts) -> Split:
    """Put a tenth of all sets of numbers in the test split, by their hash."""
    return "test" if zlib.crc32(str(sorted(facts.items())).encode()) % 10 == 0 else "train"


def problem(rng: random.Random, split: Split) -> Problem:
    """Draw a problem. Its numbers decide its split, so no test problem is a training problem in other words."""
    form = rng.choice(FORMS)
    facts = None
    while facts is None or _split_of(facts) != split:
        facts = form.draw(rng)
    first, second = rng.sample(NAMES, 2)
    facts |= {"A": first, "B": second, "T": rng.choice(THINGS)}
    question = rng.choice(form.questions).format(**facts)
    sentences: list[str] = []
    for wordings in [_OPENING, *form.sentences, _CLOSING]:
        last_number = int(re.findall(r"\d+", " ".join([question, *sentences]))[-1])
        choice = rng.randrange(len(wordings)) if rng.random() < RANDOM_WORDING else last_number % len(wordings)
        sentences.append(wordings[choice].format(**facts))

    def any_synonym(found: re.Match[str]) -> str:
        word = found[0]
        return rng.choice(_SYNONYMS_OF.get(word, (word,)))

    answer = re.sub(r"\w+", any_synonym, " ".join(sentences))
    return Problem(question, answer, int(facts["r"]))


_TABLES = [
    *(f"{x} + {y} = {x + y}." for x in range(2, 13) for y in range(2, 20)),
    *(f"{x} + {y} = {x + y}." for x in (15, 16, 18, 20, 24, 25, 30) for y in range(2, 10)),
    *(f"{x} - {y} = {x - y}." for x in range(4, 30) for y in range(2, min(x - 1, 10))),
    *(f"{x} - {y} = {x - y}." for x in ROUND_NUMBERS for y in range(4, min(x - 1, 31))),
]


def drill(rng: random.Random) -> str:
    """Draw unrelated lines of the addition and subtraction tables. A test problem is new, but its sums need not be."""
    return " ".join(rng.sample(_TABLES, 16))


def problems(count: int, split: Split, seed: int = 0) -> list[Problem]:
    rng = random.Random(f"{split}/{seed}")
    return [problem(rng, split) for _ in range(count)]


def stated_result(answer: str) -> int | None:
    """Return the number after the answer's last "answer is", if there is one."""
    found = re.findall(r"answer is (\d+)", answer)
    return int(found[-1]) if found else None
