"""Why is mine slower? From the figures of someone's own engine to its speed at each depth of draft, and the reason.

assets/js/trace/depths.js does the same for the Lab, and a test holds the two to the same words.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from decoding import limits
from decoding.costs.projection import Setup, project, time_spent
from decoding.costs.workloads import Workload
from decoding.errors import InputError
from decoding.traces.diagnosis import why_it_loses

DEPTHS_COMPARED = 8
"""Where the rates are assumed, depths go this far, or as far as the user's own."""
MOST_GUESSES = 256
ROUNDING = 0.05
"""Logs round their figures, so two that differ by less than this agree."""
WORTH_CHANGING = 1.02
LARGEST_BATCH = 1024
STEPS_A_DOUBLING = 8


@dataclass(frozen=True)
class Figures:
    """The first three are of the calls that verified a draft. Any of them may be unknown."""

    tokens: float | None = None
    guesses: float | None = None
    rates: Sequence[float] = ()
    """Entry n is the share that accepted at least n + 1 guesses. A lone rate is that of all guesses together."""
    share: float = 1.0
    """This share of all calls verified a draft."""


@dataclass(frozen=True)
class Depth:
    """The average drafting call, if drafts had at most `width` guesses."""

    width: float
    guesses: float
    accepted: float
    is_own: bool = False


def _solve(rising: Callable[[float], float], wanted: float) -> float:
    """Return the number from 0 to 1 at which a rising function reaches `wanted`."""
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < wanted else (low, middle)
    return low


def _require_possible(figures: Figures) -> None:
    if wrong := [rate for rate in figures.rates if not 0 <= rate <= 1]:
        raise InputError(f"An acceptance rate is a share from 0 to 1, such as 0.6 or 60%, and {wrong[0]:g} is not.")
    if rising := [(rate, later) for rate, later in pairwise(figures.rates) if later > rate]:
        raise InputError(
            f"Acceptance is cumulative, so it cannot rise from {rising[0][0]:g} to {rising[0][1]:g}. If each of your "
            "rates supposes that the guesses before it passed, multiply them up."
        )
    if len(figures.rates) > MOST_GUESSES or not (figures.guesses is None or 1 <= figures.guesses <= MOST_GUESSES):
        raise InputError(f"A call that drafts has from 1 to {MOST_GUESSES} guesses.")
    if not (figures.tokens is None or 1 <= figures.tokens <= MOST_GUESSES + 1):
        raise InputError(f"A call wins from 1 to {MOST_GUESSES + 1} tokens, counting the model's own.")
    if not 0 < figures.share <= 1:
        raise InputError("The share of calls that drafted must be above 0, and at most all of them.")


def _require_agreement(tokens: float | None, accepted: float) -> None:
    if tokens is not None and abs(tokens - 1 - accepted) > ROUNDING:
        raise InputError(
            f"The acceptance gives {1 + accepted:.2f} tokens a call, and you gave {tokens:.2f}. Correct one of them, "
            "or leave it out."
        )


def _by_position(figures: Figures) -> tuple[list[Depth], list[str]]:
    """A shallower draft would have the first of the same guesses, so its acceptance is known exactly."""
    rates, longest = figures.rates, len(figures.rates)
    _require_agreement(figures.tokens, sum(rates))
    guesses, fewest = figures.guesses or longest, 1 + sum(rates[1:])
    if not fewest - ROUNDING <= guesses <= longest + ROUNDING:
        raise InputError(
            f"With these {longest} rates a call has from {fewest:.2f} to {longest} guesses, and you gave "
            f"{guesses:.2f}. Correct one of them, or leave the guesses out."
        )

    def drafted(fading: float) -> list[float]:
        """Return the share of drafts that reach each position. Those that were accepted there certainly did."""
        return [rate + (1 - rate) * fading**position for position, rate in enumerate(rates)]

    stops_early = guesses < longest - ROUNDING
    fading = _solve(lambda fading: sum(drafted(fading)), guesses) if stops_early else 1
    totals = zip(accumulate(drafted(fading)), accumulate(rates), strict=True)
    depths = [Depth(width, *total, is_own=width == longest) for width, total in enumerate(totals, 1)]
    assumed = "Your drafts often stop early, and they are taken to do so at a steady rate."
    return depths, [assumed] if stops_early else []


def _overall(figures: Figures) -> tuple[list[Depth], list[str]]:
    """Each guess is taken to pass as often as the one before it."""
    tokens, guesses, rate = figures.tokens, figures.guesses, figures.rates[0] if figures.rates else None
    if guesses is None and tokens is not None and rate:
        guesses = (tokens - 1) / rate
        if not 1 - ROUNDING <= guesses <= MOST_GUESSES:
            raise InputError(
                f"That rate and those tokens would take {guesses:.2f} guesses a call. Correct one of them."
            )
        guesses = max(1, round(guesses, 2))
    if rate is not None:
        accepted = rate * (guesses or 1)
        _require_agreement(tokens, accepted)
    elif tokens is not None and guesses is not None:
        accepted = tokens - 1
        if accepted > guesses:
            raise InputError(f"{guesses:g} guesses win at most {guesses + 1:g} tokens a call, and you gave {tokens:g}.")
    else:
        raise InputError("Give the acceptance, or both the tokens and the guesses a call.")

    def passing(chance: float, depth: float) -> float:
        """A depth that is not whole is a mixture of its two neighbours."""
        return sum(min(1, depth - before) * chance ** (before + 1) for before in range(math.ceil(depth)))

    chance = _solve(lambda chance: passing(chance, guesses or 1), accepted)
    widths = sorted({*range(1, max(DEPTHS_COMPARED, math.ceil(guesses or 1)) + 1), guesses or 1})
    assumed = (
        f"There are no rates by position, so each guess is taken to pass {chance:.0%} of the time once those before it "
        "have. Real drafts often fade faster, so trust the deeper ones less."
    )
    return [Depth(width, width, passing(chance, width), is_own=width == guesses) for width in widths], [assumed]


def depths_of(figures: Figures) -> tuple[list[Depth], list[str]]:
    """Return the depths to compare, and what had to be assumed. Figures that contradict each other are refused."""
    _require_possible(figures)
    return _by_position(figures) if len(figures.rates) > 1 else _overall(figures)


def workload_at(depth: Depth, share: float, draft_cost: float) -> Workload:
    """Return one average call. `draft_cost` is that of one guess, in one-row calls of the main model."""
    cost = limits.real_number("The cost of a guess", draft_cost, 0, 100)
    whole, part = divmod(depth.guesses, 1)
    mixture = {1: 1 - share, int(whole) + 1: share * (1 - part), int(whole) + 2: share * part}
    calls = Counter({rows: count for rows, count in mixture.items() if count > 0})
    tokens = 1 + share * depth.accepted
    return Workload("draft", depth.width, "Draft", tokens, calls, draft_cost=share * depth.guesses * cost)


def crossings(pays: Callable[[int], bool], least: int, most: int) -> list[int]:
    """Return each whole number at which `pays` changes. Two within a tenth of each other may be missed."""
    steps = range(math.ceil(STEPS_A_DOUBLING * math.log2(most / least)) + 1)
    grid = sorted({min(most, math.floor(least * 2 ** (step / STEPS_A_DOUBLING))) for step in steps})
    found = []
    for low, high in pairwise(grid):
        before = pays(low)
        if pays(high) != before:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if pays(middle) == before else (low, middle)
            found.append(high)
    return found


def _by_batch(work: Workload, setup: Setup, context: int) -> str:
    """Say at which batches a depth pays, as far as it fits in memory."""

    def at(batch: int) -> tuple[bool, bool]:
        (point,) = project([work], setup, batch, context)
        return point["speed_over_plain"] > 1, point["fits"]

    pays, fits = at(1)
    if not fits:
        return ""
    too_large = crossings(lambda batch: at(batch)[1], 1, LARGEST_BATCH)
    largest = too_large[0] - 1 if too_large else LARGEST_BATCH
    turns = [
        f"{'starts' if at(batch)[0] else 'stops'} paying at batch {batch:,}"
        for batch in crossings(lambda batch: at(batch)[0], 1, largest)
    ]
    course = " and then ".join(turns) or ("pays at every batch" if pays else "pays at no batch")
    return f"At this context and up to batch {largest:,}, W = {work.width:g} {course}."


def explain(depths: Sequence[Depth], lanes: Sequence[Workload], setup: Setup, batch: int, context: int) -> str:
    """Say what the user's own depth gives and why, which depth is best, and where it starts and stops paying."""
    points = project(lanes, setup, batch, context)
    speeds = [point["speed_over_plain"] for point in points]
    costs = [work.tokens / speed for work, speed in zip(lanes, speeds, strict=True)]
    where = f"At batch {batch:,} and context {context:,}"
    fitting = [index for index, point in enumerate(points) if point["fits"]]
    if not fitting:
        return f"{where}, no depth fits in memory. Choose a smaller batch or context."
    best = max(fitting, key=lambda index: speeds[index])
    own = next((index for index, depth in enumerate(depths) if depth.is_own), None)

    def spent(index: int) -> tuple[float, float]:
        """Return what the extra rows and the draft cost, in plain calls."""
        plain, calls, drafting = time_spent(lanes[index], setup, batch, context)
        return calls / plain - 1, drafting / plain

    found = f"{depths[best].width:g}, at {speeds[best]:.2f}× plain decoding."
    if speeds[best] > 1:
        sentences = [f"{where}, the best width is {found}"]
    else:
        accepted = lanes[best].tokens - 1
        guesses = sum((rows - 1) * count for rows, count in lanes[best].calls.items())
        sentences = [
            f"{where}, no width pays: the best is {found}",
            why_it_loses(1 + accepted, guesses, accepted, *spent(best)),
        ]
    if own is not None and (own != best or speeds[best] > 1):
        rows, draft = spent(own)
        sentences.append(
            f"Yours, W = {depths[own].width:g}, runs at {speeds[own]:.2f}×{'' if own in fitting else ' if it fits'}: a "
            f"call wins {lanes[own].tokens:.2f} tokens and costs {costs[own]:.2f} plain calls, of which {rows:.2f} is "
            f"for its extra rows and {draft:.2f} for the draft."
        )
        shallow, deep = sorted((own, best))
        if speeds[best] > WORTH_CHANGING * speeds[own]:
            sentences.append(
                f"Your draft is too {'deep' if own > best else 'shallow'}: the guesses from "
                f"W = {depths[shallow].width:g} to W = {depths[deep].width:g} add "
                f"{lanes[deep].tokens - lanes[shallow].tokens:.2f} tokens for "
                f"{costs[deep] - costs[shallow]:.2f} plain calls."
            )
    return " ".join(filter(None, [*sentences, _by_batch(lanes[best if own is None else own], setup, context)]))
