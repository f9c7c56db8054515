"""These compiled functions run the sequential head. `TorchGuesser` in in_torch.py says the same in fewer words.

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
"""These index the packed matrices. The first two places, `VERIFIER` and `MASK`, hold `from_states`."""
NO_MASK = NO_TOKEN = -1
SEARCH_BLOCK = 64
REPEAT_COLUMN, PATH_COLUMN = 3, 4
"""In the table that `guess` takes, a row's three codes are followed by its repeat, and then by its path."""


class PackedHead(NamedTuple):
    """This is a `LoadedHead` in types that Numba accepts. A field has the shape of its namesake there."""

    matrices: Array
    """[6]. These are `MATRIX` records."""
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
    """This is what the head keeps of a call. Row 0 of each array is the verifier's, and row j + 1 is mask j's."""

    from_states: Array
    """[1 + masks, 2H + R]."""
    favourites: Array
    leads: Array
    """[1 + masks, FAVOURITES], as is `favourites`."""


@compiled
def _padded_zeros(rows: int, depth: int) -> Array:
    """Return zeros [rows, depth], with the depth rounded up to whole blocks as a product needs."""
    return np.zeros((rows, -(-depth // BLOCK) * BLOCK), F32)


@compiled
def _linear(inputs: Array, matrix: Any) -> Array:
    """Return `inputs`, which `_padded_zeros` made, times a packed matrix, as [rows, whole panels]."""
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
    """Return the places and values of the `count` largest of `scores` [n], best first.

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
    """Standardise the given rows of `states` [rows read, D], and project them into `out` [len(rows), 2H + R]."""
    inputs = _padded_zeros(len(rows), states.shape[1])
    for index, row in enumerate(rows):
        for i in range(states.shape[1]):
            inputs[index, i] = (states[row, i] - head.centres[kind, i]) * head.scales[kind, i]
    product = _linear(inputs, head.matrices[kind])
    for index in range(len(rows)):
        for i in range(out.shape[1]):
            out[index, i] = product[index, i]


@entry_point()
def read(fields: tuple[Any, ...], logits: Array, states: Array, rows: Array, favourites: int) -> tuple[Array, ...]:
    """Return the fields of a `RowsRead`, for some `rows` of `logits` [rows read, vocab] and `states` [rows read, D].

    `fields` are those of a `PackedHead`. Numba is much quicker to accept a plain tuple than a named one.
    """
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
    """Return the queries and gates of n guesses, as `SequentialHead.step` does.

    `tokens` [n, 3] holds the last token, the second last, and the repeat or `NO_TOKEN`. Each row of `codes` begins with
    what `code_rows` gave.
    """
    count, rank, hidden = len(tokens), head.vectors.shape[1], head.codes.shape[1] // 2
    last_two, repeated = _padded_zeros(count, 2 * rank), _padded_zeros(count, rank)
    any_repeat = False
    for guess in range(count):
        any_repeat |= tokens[guess, 2] != NO_TOKEN
        for i in range(rank):
            last_two[guess, i] = head.vectors[tokens[guess, 0], i]
            last_two[guess, rank + i] = head.vectors[tokens[guess, 1], i]
            if tokens[guess, 2] != NO_TOKEN:
                repeated[guess, i] = head.vectors[tokens[guess, 2], i]
    inputs = _linear(last_two, head.matrices[FROM_TOKENS])
    if any_repeat:
        inputs += _linear(repeated, head.matrices[FROM_REPEAT])
    from_states = seen.from_states[0].copy()
    if mask != NO_MASK:
        from_states += seen.from_states[mask + 1]

    activations = _padded_zeros(count, hidden)
    for guess in range(count):
        a, b, c = head.codes[codes[guess, 0]], head.codes[codes[guess, 1]], head.codes[codes[guess, 2]]
        for i in range(2 * hidden):
            inputs[guess, i] += from_states[i] + a[i] + b[i] + c[i]
        swiglu(inputs[guess, :hidden], inputs[guess, hidden : 2 * hidden], activations[guess])
    outputs = _linear(activations, head.matrices[TO_QUERY])
    queries = _padded_zeros(count, rank)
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
    """Return the scores of one guess's candidates, the common tokens first, and which rare tokens follow them.

    `text` [tokens] is all that precedes the guess. `query` begins with its R values, `gates` with one for each of
    `GATES`, and `products` with the query's dot product with each common token.
    """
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
    # Gates 0 to 2 act on the favourites of the verifier row, the mask and the mask before it, where those exist.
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
    """Return the `kept` likeliest tokens after each path, and their probabilities, each [paths, kept].

    `text` [tokens] precedes every path. A row of `table` [paths, 4 + path length] holds a path's three codes, its
    repeated token or `NO_TOKEN`, and then the path. `logits` is [paths, vocab] or empty. If it has rows, each
    candidate's score is also written there.
    """
    head, seen = PackedHead(*fields), RowsRead(*rows_read)
    count = len(table)
    texts = np.empty((count, len(text) + table.shape[1] - PATH_COLUMN), np.int64)
    tokens = np.empty((count, 3), np.int64)
    for path in range(count):
        for i in range(texts.shape[1]):
            texts[path, i] = text[i] if i < len(text) else table[path, PATH_COLUMN + i - len(text)]
        tokens[path, 0], tokens[path, 1], tokens[path, 2] = texts[path, -1], texts[path, -2], table[path, REPEAT_COLUMN]
    queries, gates = _queries(head, seen, mask, tokens, table)
    products = _linear(queries, head.matrices[COMMON_OUTPUTS])

    common = len(head.common)
    best, chances = np.empty((count, kept), np.int64), np.empty((count, kept), F32)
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
