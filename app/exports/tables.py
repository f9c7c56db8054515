"""Make a benchmark's table once, for the terminal, the page, Markdown and LaTeX."""

import re
from collections.abc import Callable, Sequence

from app.exports.text import printable
from decoding.bench.conclusion import lane_name
from decoding.bench.summary import Estimate, SummaryRow

Table = list[list[str]]
"""A table holds the headings, and then a row for each lane."""
NOTHING = "-"
LATEX_ESCAPES = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}  # fmt: skip


def _number(value: float | None, digits: int, scale: float = 1) -> str:
    return NOTHING if value is None else f"{value * scale:.{digits}f}"


def _ratio(estimate: Estimate) -> str:
    ratio = _number(estimate.value, 2)
    is_over_itself = estimate.low == estimate.high == 1
    if estimate.low is None or is_over_itself:
        return ratio
    return f"{ratio} [{estimate.low:.2f}, {estimate.high:.2f}]"


def summary_table(summary: Sequence[SummaryRow], reference: int) -> Table:
    """Return the table, with speeds over the row at the index `reference`. A column that says nothing is left out."""
    base = summary[reference]
    base_was_swept = sum(row["schedule"] == base["schedule"] for row in summary) > 1
    base_name = lane_name(base) if base_was_swept else base["title"]
    interval = "" if base["over"][reference].low is None else " [95%]"
    any_loops = any(row["looping"] for row in summary)
    columns: dict[str, Callable[[SummaryRow], str]] = {
        "Lane": lambda row: row["title"],
        "W": lambda row: str(row["width"] or NOTHING),
        "Tokens/s": lambda row: _number(row["tokens_per_s"], 1),
        f"Speed over {base_name}{interval}": lambda row: _ratio(row["over"][reference]),
        "Tokens/NFE": lambda row: _number(row["tokens_per_nfe"] if row["ours"] else None, 2),
        "ms/NFE": lambda row: _number(row["ms_per_nfe"] if row["ours"] else None, 1),
        "ms between": lambda row: _number(row["non_model_s"] / row["nfe"] if row["ours"] else None, 2, 1000),
        "Acceptance length": lambda row: _number(row["acceptance_length"] if row["reached"] else None, 2),
        "Acceptance rate %": lambda row: _number(row["acceptance_rate"], 0, 100),
        "First token ms": lambda row: _number(row["first_token_s"], 0, 1000),
        "Correct %": lambda row: _number(row["accuracy_pct"], 1),
        "Same as plain %": lambda row: _number(row["agreement_pct"], 0),
        "Loops": lambda row: str(row["looping"]) if any_loops else NOTHING,
    }
    shown = []
    for heading, cell_of in columns.items():
        cells = [cell_of(row) for row in summary]
        if any(cell != NOTHING for cell in cells):
            shown.append([heading, *cells])
    return [list(row) for row in zip(*shown, strict=True)]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def as_markdown(table: Table, caption: str) -> str:
    def text(value: str) -> str:
        # Brackets alone are harmless, and an interval is full of them. Only "](" makes a link.
        return re.sub(r"[\\`*_<>|&~$]|(?<=\])[(\[:]", lambda found: f"\\{found[0]}", _one_line(value))

    headings, *rows = (f"| {' | '.join(map(text, row))} |" for row in table)
    alignments = "|---" + "|--:" * (len(table[0]) - 1) + "|"
    return "\n".join([headings, alignments, *rows, "", text(caption), ""])


def as_latex(table: Table, caption: str) -> str:
    def text(value: str) -> str:
        return "".join(LATEX_ESCAPES.get(character, character) for character in _one_line(value))

    headings, *rows = (f"    {' & '.join(map(text, row))} \\\\" for row in table)
    lines = [
        r"\begin{table}  % needs the packages booktabs and graphicx",
        r"  \centering",
        rf"  \caption{{{text(caption)}}}",
        rf"  \resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
        r"    \toprule",
        headings,
        r"    \midrule",
        *rows,
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
