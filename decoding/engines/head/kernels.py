"""The sequential head as compiled functions. `TorchGuesser` in in_torch.py says the same in fewer words.

A head's step is so small that calling a library for each of its operations would cost more than its arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np

from decoding.engines.cpu.arithmetic import F32, exp, largest, swiglu
from decoding.engines.cpu.compiling import Array, compiled, compiled_inline, compiled_sum, entry_point
from decoding.engines.cpu.processor import PANEL
from decoding.engines.cpu.products import INT8, Factor, panel_product
from decoding.engines.cpu.quantising import BLOCK, BLOCK_WORDS, quantise_row
from decoding.network.sequential_head import IN_THE_TEXT, MASK, RARE, VERIFIER

FROM_TOKENS, FROM_REPEAT, TO_QUERY, COMMON_OUTPUTS = range(2, 6)
"""The places of the packed matrices. The first two are those of `from_states`."""
NO_MASK = NO_TOKEN = -1
SEARCH_BLOCK = 64


class PackedHead(NamedTuple):
    matrices: Array
    """These are `MATRIX` records."""
    centres: Array
    scales: Array
    """These are the reciprocals of the head's `spreads`."""
    codes: Array
    query_bias: Array
    common: Array
    common_bias: Array
    columns: Array
    """[vocab]. It holds each token's place among the common ones, or -1."""
    vectors: Array


class RowsRead(NamedTuple):
    """Row 0 of each is the verifier's, and row j + 1 is mask j's."""

    from_states: Array
    favourites: Array
    leads: Array


@compiled
def _room(rows: int, depth: int) -> Array:
    return np.zeros((rows, -(-depth // BLOCK) * BLOCK), F32)


@compiled
def _times(inputs: Array, matrix: Any) -> Array:
    """Multiply rows that `_room` has padded by a packed matrix."""
    rows = len(inputs)
    factor = Factor(inputs, np.empty((inputs.shape[1] // BLOCK, rows, BLOCK_WORDS), np.uint32))
    if matrix.format == INT8:
        for row in range(rows):
            quantise_row(inputs, row, factor.quantised)
    out = np.empty((rows, matrix.panels * PANEL), F32)
    for panel in range(matrix.panels):
        panel_product(factor, matrix, panel, out, np.int64(0), rows, np.bool_(False))
    return out


@compiled_sum
def _dot(a: Array, b: Array) -> Any:
    total = F32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled_sum
def _sum_of_exponentials(scores: Array, peak: Any) -> Any:
    total = F32(0)
    for i in range(len(scores)):
        total += exp(scores[i] - peak)
    return total


@compiled
def _insert(index: int, value: Any, indices: Array, values: Array) -> None:
    """Put a value into a descending list, which loses its last. Among equals, the earlier stays ahead."""
    place = len(values) - 1
    while place and values[place - 1] < value:
        indices[place], values[place] = indices[place - 1], values[place - 1]
        place -= 1
    indices[place], values[place] = index, value


@compiled
def _largest_few(scores: Array, count: int) -> tuple[Array, Array]:
    """Return the places and values of the `count` largest scores, best first.

    They lie in the `count` blocks whose own maxima are largest. Finding those maxima takes only vector instructions.
    """
    blocks, peaks = np.full(count, -1, np.int64), np.full(count, -np.inf, F32)
    for block in range(-(-len(scores) // SEARCH_BLOCK)):
        peak = largest(scores[SEARCH_BLOCK * block : SEARCH_BLOCK * (block + 1)])
        if peak > peaks[-1]:
            _insert(block, peak, blocks, peaks)
    places, values = np.zeros(count, np.int64), np.full(count, -np.inf, F32)
    for first in SEARCH_BLOCK * blocks:
        if first < 0:
            break
        for place in range(int(first), min(len(scores), int(first) + SEARCH_BLOCK)):
            score = scores[place]
            if score >= peaks[-1] and score > values[-1]:
                _insert(place, score, places, values)
    return places, values


@compiled
def _project_states(head: PackedHead, states: Array, rows: Array, kind: int, out: Array) -> None:
    inputs = _room(len(rows), states.shape[1])
    for index, row in enumerate(rows):
        for i in range(states.shape[1]):
            inputs[index, i] = (states[row, i] - head.centres[kind, i]) * head.scales[kind, i]
    product = _times(inputs, head.matrices[kind])
    for index in range(len(rows)):
        for i in range(out.shape[1]):
            out[index, i] = product[index, i]


@entry_point()
def read(fields: tuple[Any, ...], logits: Array, states: Array, rows: Array, favourites: int) -> tuple[Array, ...]:
    """Return the fields of a `RowsRead`. Numba is much quicker to accept a plain tuple than a named one."""
    head = PackedHead(*fields)
    from_states = np.empty((len(rows), head.codes.shape[1] + head.vectors.shape[1]), F32)
    _project_states(head, states, rows[:1], np.int64(VERIFIER), from_states[:1])
    if len(rows) > 1:
        _project_states(head, states, rows[1:], np.int64(MASK), from_states[1:])
    tokens, leads = np.empty((len(rows), favourites), np.int64), np.empty((len(rows), favourites), F32)
    for index, row in enumerate(rows):
        places, values = _largest_few(logits[row], favourites)
        for i in range(favourites):
            tokens[index, i], leads[index, i] = places[i], values[i] - values[-1]
    return from_states, tokens, leads


@compiled
def _queries(head: PackedHead, seen: RowsRead, mask: int, tokens: Array, codes: Array) -> tuple[Array, Array]:
    """This is `SequentialHead.step`. `tokens` is [n, 3]: the last, the second last, and the repeat or `NO_TOKEN`."""
    count, rank, hidden = len(tokens), head.vectors.shape[1], head.codes.shape[1] // 2
    last_two, repeated, any_repeat = _room(count, 2 * rank), _room(count, rank), False
    for guess in range(count):
        any_repeat |= tokens[guess, 2] != NO_TOKEN
        for i in range(rank):
            last_two[guess, i] = head.vectors[tokens[guess, 0], i]
            last_two[guess, rank + i] = head.vectors[tokens[guess, 1], i]
            if tokens[guess, 2] != NO_TOKEN:
                repeated[guess, i] = head.vectors[tokens[guess, 2], i]
    inputs = _times(last_two, head.matrices[FROM_TOKENS])
    if any_repeat:
        inputs += _times(repeated, head.matrices[FROM_REPEAT])
    from_states = seen.from_states[0].copy()
    if mask != NO_MASK:
        from_states += seen.from_states[mask + 1]

    activations = _room(count, hidden)
    for guess in range(count):
        a, b, c = head.codes[codes[guess, 0]], head.codes[codes[guess, 1]], head.codes[codes[guess, 2]]
        for i in range(2 * hidden):
            inputs[guess, i] += from_states[i] + a[i] + b[i] + c[i]
        swiglu(inputs[guess, :hidden], inputs[guess, hidden : 2 * hidden], activations[guess])
    outputs, queries = _times(activations, head.matrices[TO_QUERY]), _room(count, rank)
    for guess in range(count):
        for i in range(len(head.query_bias)):
            outputs[guess, i] += head.query_bias[i]
        for i in range(rank):
            queries[guess, i] = (outputs[guess, i] + from_states[2 * hidden + i]) / F32(np.sqrt(rank))
    return queries, outputs[:, rank:].copy()


@compiled_inline
def _column(head: PackedHead, token: int, query: Array, rare_gate: Any, rare: list[int], scores: Array) -> int:
    """Return a candidate's place in `scores`. A rare token gets its place, and its score, when it is first met."""
    if head.columns[token] >= 0:
        return int(head.columns[token])
    for index, other in enumerate(rare):
        if other == token:
            return len(head.common) + index
    column = len(head.common) + len(rare)
    rare.append(token)
    scores[column] = _dot(head.vectors[token], query) + rare_gate
    return column


@compiled
def _score(
    head: PackedHead, seen: RowsRead, mask: int, text: Array, repeat: int, query: Array, gates: Array, products: Array
) -> tuple[Array, list[int]]:
    """Return the scores of one guess's candidates, the common tokens first, and which rare tokens follow them."""
    common = len(head.common)
    rare = [common][:0]  # Numba takes the empty list's type from that entry.
    scores = np.empty(common + 3 * seen.favourites.shape[1] + len(text) + 1, F32)
    for column in range(common):
        scores[column] = products[column] + head.common_bias[column]

    has_bonus = np.zeros(len(scores), np.bool_)
    for token in text:
        column = _column(head, token, query, gates[RARE], rare, scores)
        if not has_bonus[column]:
            has_bonus[column] = True
            scores[column] += gates[IN_THE_TEXT]
    for gate, row in enumerate((0, mask + 1, mask)):
        if gate == 0 or row > 0:
            for i, token in enumerate(seen.favourites[row]):
                column = _column(head, token, query, gates[RARE], rare, scores)
                scores[column] += gates[gate] * seen.leads[row, i]
    for gate, token in enumerate((text[-1], text[-2], repeat), 3):
        if token != NO_TOKEN:
            column = _column(head, token, query, gates[RARE], rare, scores)
            scores[column] += gates[gate]
    return scores[: common + len(rare)], rare


@entry_point()
def guess(
    fields: tuple[Any, ...],
    rows_read: tuple[Array, ...],
    mask: int,
    text: Array,
    table: Array,
    kept: int,
    logits: Array,
) -> tuple[Array, Array]:
    """Return the `kept` likeliest tokens after each path, and their probabilities.

    A row of `table` holds a path's three codes, its repeated token or `NO_TOKEN`, and then the path. If `logits` has
    any rows, each candidate's score is also written there.
    """
    head, seen, count = PackedHead(*fields), RowsRead(*rows_read), len(table)
    texts, tokens = np.empty((count, len(text) + table.shape[1] - 4), np.int64), np.empty((count, 3), np.int64)
    for path in range(count):
        for i in range(texts.shape[1]):
            texts[path, i] = text[i] if i < len(text) else table[path, 4 + i - len(text)]
        tokens[path, 0], tokens[path, 1], tokens[path, 2] = texts[path, -1], texts[path, -2], table[path, 3]
    queries, gates = _queries(head, seen, mask, tokens, table)
    products = _times(queries, head.matrices[COMMON_OUTPUTS])

    common, best, chances = len(head.common), np.empty((count, kept), np.int64), np.empty((count, kept), F32)
    for path in range(count):
        scores, rare = _score(
            head, seen, mask, texts[path], tokens[path, 2], queries[path], gates[path], products[path]
        )
        columns, values = _largest_few(scores, kept)
        total = _sum_of_exponentials(scores, values[0])
        for i, column in enumerate(columns):
            best[path, i] = head.common[column] if column < common else rare[column - common]
            chances[path, i] = exp(values[i] - values[0]) / total
        if len(logits):
            for column in range(len(scores)):
                logits[path, head.common[column] if column < common else rare[column - common]] = scores[column]
    return best, chances
