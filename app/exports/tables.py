"""A benchmark's table, once, for the terminal, the page, Markdown and LaTeX. A column that says nothing is left out."""

import re
from collections.abc import Callable, Sequence

from app.exports.text import printable
from decoding.bench.conclusion import lane_name
from decoding.files import Json

Table = list[list[str]]
"""The headings, then a row for each lane."""
NOTHING = "-"
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def _number(value: float | None, digits: int, scale: float = 1) -> str:
    return NOTHING if value is None else f"{value * scale:.{digits}f}"


def _ratio(ratio: float | None, low: float | None, high: float | None) -> str:
    return _number(ratio, 2) + ("" if low is None or low == high == 1 else f" [{low:.2f}, {high:.2f}]")


def summary_table(summary: Sequence[Json], reference: int) -> Table:
    base = summary[reference]
    interval = "" if base["over"][reference][1] is None else " [95%]"
    swept = sum(row["schedule"] == base["schedule"] for row in summary) > 1
    columns: dict[str, Callable[[Json], str]] = {
        "Lane": lambda row: str(row["title"]),
        "W": lambda row: str(row["width"] or NOTHING),
        "Tokens/s": lambda row: _number(row["tokens_per_s"], 1),
        f"Speed over {lane_name(base) if swept else base['title']}{interval}": lambda row: _ratio(
            *row["over"][reference]
        ),
        "Tokens/NFE": lambda row: _number(row["tokens_per_nfe"] if row["ours"] else None, 2),
        "ms/NFE": lambda row: _number(row["ms_per_nfe"] if row["ours"] else None, 1),
        "ms between": lambda row: _number(row["non_model_s"] / row["nfe"] if row["ours"] else None, 2, 1000),
        "Acceptance length": lambda row: _number(row["acceptance_length"] if row["reached"] else None, 2),
        "Acceptance rate %": lambda row: _number(row["acceptance_rate"], 0, 100),
        "First token ms": lambda row: _number(row["first_token_s"], 0, 1000),
        "Correct %": lambda row: _number(row["accuracy_pct"], 1),
        "Same as plain %": lambda row: _number(row["agreement_pct"], 0),
        "Loops": lambda row: str(row["looping"]) if any(each["looping"] for each in summary) else NOTHING,
    }
    filled = [[heading, *map(cell, summary)] for heading, cell in columns.items()]
    return [list(row) for row in zip(*(column for column in filled if set(column[1:]) != {NOTHING}), strict=True)]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def as_markdown(table: Table, caption: str) -> str:
    def text(value: str) -> str:
        # Brackets alone are harmless, and an interval is full of them. Only "](" makes a link.
        return re.sub(r"[\\`*_<>|&~$]|(?<=\])[(\[:]", lambda found: f"\\{found[0]}", _one_line(value))

    headings, *rows = (f"| {' | '.join(map(text, row))} |" for row in table)
    return "\n".join([headings, "|---" + "|--:" * (len(table[0]) - 1) + "|", *rows, "", text(caption), ""])


def as_latex(table: Table, caption: str) -> str:
    def text(value: str) -> str:
        return "".join(LATEX.get(character, character) for character in _one_line(value))

    headings, *rows = (f"    {' & '.join(map(text, row))} \\\\" for row in table)
    lines = [
        r"\begin{table}  % needs the packages booktabs and graphicx",
        r"  \centering",
        rf"  \caption{{{text(caption)}}}",
        rf"  \resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
        *(r"    \toprule", headings, r"    \midrule", *rows, r"    \bottomrule"),
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
