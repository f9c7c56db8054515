"""Answer "Why is mine slower?": turn the figures of a user's own engine into its speed at each depth of draft.

assets/js/trace/depths.js is the Lab's copy, and tests/data/shared-costs.json holds the two to the same words.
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
"""Without rates by position, depths are compared up to this one, or up to the user's own if that is deeper."""
MOST_GUESSES = 256
ROUNDING = 0.05
"""Logs round their figures, so two that differ by less than this agree."""
WORTH_CHANGING = 1.02
"""Another depth is recommended only if it is this many times as fast as the user's own."""
LARGEST_BATCH = 1024
STEPS_A_DOUBLING = 8
BISECTIONS = 50


@dataclass(frozen=True)
class Figures:
    """These are what a user knows of their engine. Any of the first three may be unknown.

    `tokens`, `guesses` and `rates` are means over the calls that verified a draft.
    """

    tokens: float | None = None
    guesses: float | None = None
    rates: Sequence[float] = ()
    """Entry n is the share that accepted at least n + 1 guesses. A lone rate is that of all guesses together."""
    share: float = 1.0
    """This share of all calls verified a draft."""


@dataclass(frozen=True)
class Depth:
    """A depth describes the average call that verifies a draft, if drafts had at most `width` guesses."""

    width: float
    guesses: float
    accepted: float
    is_own: bool = False


def _solve(rising: Callable[[float], float], wanted: float) -> float:
    """Return the number from 0 to 1 at which a rising function reaches `wanted`."""
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if rising(middle) < wanted:
            low = middle
        else:
            high = middle
    return low


def _require_possible(figures: Figures) -> None:
    if wrong := [rate for rate in figures.rates if not 0 <= rate <= 1]:
        raise InputError(f"An acceptance rate is a share from 0 to 1, such as 0.6 or 60%, and {wrong[0]:g} is not.")
    for rate, later in pairwise(figures.rates):
        if later > rate:
            raise InputError(
                f"Acceptance is cumulative, so it cannot rise from {rate:g} to {later:g}. If each of your "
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
    """Work out the depths from rates by position.

    A shallower draft would have the first of the same guesses, so its acceptance is known exactly.
    """
    rates = figures.rates
    longest = len(rates)
    _require_agreement(figures.tokens, sum(rates))
    guesses = figures.guesses or longest
    # Every draft has a first guess, and it has at least the later ones that were accepted.
    fewest = 1 + sum(rates[1:])
    if not fewest - ROUNDING <= guesses <= longest + ROUNDING:
        raise InputError(
            f"With these {longest} rates a call has from {fewest:.2f} to {longest} guesses, and you gave "
            f"{guesses:.2f}. Correct one of them, or leave the guesses out."
        )

    def drafted(fading: float) -> list[float]:
        """Return the share of drafts that reach each position.

        Those that were accepted there certainly did. The others dwindle by the factor `fading` at each position.
        """
        return [rate + (1 - rate) * fading**position for position, rate in enumerate(rates)]

    stops_early = guesses < longest - ROUNDING
    fading = _solve(lambda fading: sum(drafted(fading)), guesses) if stops_early else 1
    totals = zip(accumulate(drafted(fading)), accumulate(rates), strict=True)
    depths = [Depth(width, *total, is_own=width == longest) for width, total in enumerate(totals, 1)]
    assumed = "Your drafts often stop early, and they are taken to do so at a steady rate."
    return depths, [assumed] if stops_early else []


def _overall(figures: Figures) -> tuple[list[Depth], list[str]]:
    """Work out the depths from overall figures, supposing that each guess passes as often as the one before it."""
    tokens = figures.tokens
    guesses = figures.guesses
    rate = figures.rates[0] if figures.rates else None
    if guesses is None and tokens is not None and rate:
        guesses = (tokens - 1) / rate
        if not 1 - ROUNDING <= guesses <= MOST_GUESSES:
            raise InputError(
                f"That rate and those tokens would take {guesses:.2f} guesses a call. Correct one of them."
            )
        guesses = max(1, round(guesses, 2))
    own_depth = guesses or 1
    if rate is not None:
        accepted = rate * own_depth
        _require_agreement(tokens, accepted)
    elif tokens is not None and guesses is not None:
        accepted = tokens - 1
        if accepted > guesses:
            raise InputError(f"{guesses:g} guesses win at most {guesses + 1:g} tokens a call, and you gave {tokens:g}.")
    else:
        raise InputError("Give the acceptance, or both the tokens and the guesses a call.")

    def passing(chance: float, depth: float) -> float:
        """Return the mean number of accepted guesses. A depth that is not whole is a mixture of its two neighbours."""
        return sum(min(1, depth - before) * chance ** (before + 1) for before in range(math.ceil(depth)))

    chance = _solve(lambda chance: passing(chance, own_depth), accepted)
    widths = sorted({*range(1, max(DEPTHS_COMPARED, math.ceil(own_depth)) + 1), own_depth})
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
    """Return the workload of one average call. One guess costs `draft_cost` one-row calls of the main model."""
    cost = limits.real_number("The cost of a guess", draft_cost, 0, 100)
    whole, part = divmod(depth.guesses, 1)
    # A call has one row more than it has guesses. A mean that is not whole is a mixture of its two neighbours.
    mixture = {1: 1 - share, int(whole) + 1: share * (1 - part), int(whole) + 2: share * part}
    calls = Counter({rows: count for rows, count in mixture.items() if count > 0})
    tokens = 1 + share * depth.accepted
    return Workload("draft", depth.width, "Draft", tokens, calls, draft_cost=share * depth.guesses * cost)


def crossings(pays: Callable[[int], bool], least: int, most: int) -> list[int]:
    """Return each whole number from `least` to `most` at which `pays` changes.

    It tries a geometric grid and then bisects, so two changes within a tenth of each other may be missed.
    """
    steps = range(math.ceil(STEPS_A_DOUBLING * math.log2(most / least)) + 1)
    grid = sorted({min(most, math.floor(least * 2 ** (step / STEPS_A_DOUBLING))) for step in steps})
    found = []
    for low, high in pairwise(grid):
        before = pays(low)
        if pays(high) != before:
            while high - low > 1:
                middle = (low + high) // 2
                if pays(middle) == before:
                    low = middle
                else:
                    high = middle
            found.append(high)
    return found


def _by_batch(work: Workload, setup: Setup, context: int) -> str:
    """Say at which batches a depth pays, as far as it fits in memory."""

    def pays(batch: int) -> bool:
        return project([work], setup, batch, context)[0]["speed_over_plain"] > 1

    def fits(batch: int) -> bool:
        return project([work], setup, batch, context)[0]["fits"]

    if not fits(1):
        return ""
    too_large = crossings(fits, 1, LARGEST_BATCH)
    largest = too_large[0] - 1 if too_large else LARGEST_BATCH
    turns = [
        f"{'starts' if pays(batch) else 'stops'} paying at batch {batch:,}" for batch in crossings(pays, 1, largest)
    ]
    steady = "pays at every batch" if pays(1) else "pays at no batch"
    course = " and then ".join(turns) if turns else steady
    return f"At this context and up to batch {largest:,}, W = {work.width:g} {course}."


@dataclass(frozen=True)
class _PricedDepth:
    """This is one depth on one setup. Its speed is over plain decoding's, and its costs are in plain calls."""

    depth: Depth
    work: Workload
    speed: float
    fits: bool
    rows_cost: float
    draft_cost: float

    @property
    def cost(self) -> float:
        return self.work.tokens / self.speed


def _priced(depth: Depth, work: Workload, setup: Setup, batch: int, context: int) -> _PricedDepth:
    (point,) = project([work], setup, batch, context)
    spent = time_spent(work, setup, batch, context)
    rows_cost = spent.calls / spent.plain_call - 1
    draft_cost = spent.drafting / spent.plain_call
    return _PricedDepth(depth, work, point["speed_over_plain"], point["fits"], rows_cost, draft_cost)


def _about_own(own: _PricedDepth, best: _PricedDepth) -> list[str]:
    """Say what the user's own depth wins and costs, and whether it is too deep or too shallow."""
    sentences = [
        f"Yours, W = {own.depth.width:g}, runs at {own.speed:.2f}×{'' if own.fits else ' if it fits'}: a call wins "
        f"{own.work.tokens:.2f} tokens and costs {own.cost:.2f} plain calls, of which {own.rows_cost:.2f} is for its "
        f"extra rows and {own.draft_cost:.2f} for the draft."
    ]
    if best.speed > WORTH_CHANGING * own.speed:
        shallow, deep = sorted((own, best), key=lambda priced: priced.depth.width)
        sentences.append(
            f"Your draft is too {'deep' if own is deep else 'shallow'}: the guesses from W = {shallow.depth.width:g} "
            f"to W = {deep.depth.width:g} add {deep.work.tokens - shallow.work.tokens:.2f} tokens for "
            f"{deep.cost - shallow.cost:.2f} plain calls."
        )
    return sentences


def explain(depths: Sequence[Depth], lanes: Sequence[Workload], setup: Setup, batch: int, context: int) -> str:
    """Say what the user's own depth gives and why, which depth is best, and where it starts and stops paying."""
    priced = [_priced(depth, work, setup, batch, context) for depth, work in zip(depths, lanes, strict=True)]
    where = f"At batch {batch:,} and context {context:,}"
    fitting = [each for each in priced if each.fits]
    if not fitting:
        return f"{where}, no depth fits in memory. Choose a smaller batch or context."
    best = max(fitting, key=lambda each: each.speed)
    own = next((each for each in priced if each.depth.is_own), None)

    found = f"{best.depth.width:g}, at {best.speed:.2f}× plain decoding."
    if best.speed > 1:
        sentences = [f"{where}, the best width is {found}"]
    else:
        guesses = sum((rows - 1) * count for rows, count in best.work.calls.items())
        why = why_it_loses(best.work.tokens, guesses, best.work.tokens - 1, best.rows_cost, best.draft_cost)
        sentences = [f"{where}, no width pays: the best is {found}", why]
    # If the user's own depth is the best and still loses, its figures have just been given.
    if own and (own is not best or best.speed > 1):
        sentences += _about_own(own, best)
    sentences.append(_by_batch((own or best).work, setup, context))
    return " ".join(filter(None, sentences))
