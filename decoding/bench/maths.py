"""Score a maths answer. Math-Verify compares the last boxed answer with the reference."""

import re
import subprocess
import sys
import threading

STEP_SECONDS = 5
"""Math-Verify gets this long to parse or to compare one answer, which may be a tower of powers."""
PROCESS_SECONDS = 30 + 3 * STEP_SECONDS
"""A process of its own gets this long to start, to parse two answers and to compare them."""


def boxed_answer(text: str) -> str | None:
    """Return the last complete, non-empty \\boxed{...}, or failing that the number after the last ####."""
    for opening in reversed(list(re.finditer(r"boxed\s*\{", text))):
        if content := _up_to_closing_brace(text[opening.end() :]).strip():
            return content
    marked = re.findall(r"####\s*(-?[\d,]*\.?\d+)", text)
    return marked[-1] if marked else None


def _up_to_closing_brace(text: str) -> str:
    """Return the start of `text`, up to the brace that closes one opened before it. Return "" if none does."""
    depth = 1
    for brace in re.finditer(r"[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[: brace.start()]
    return ""


def maths_is_correct(text: str, reference: str) -> bool:
    answer = boxed_answer(text)
    if answer is None:
        return False
    if answer == reference:
        return True
    if threading.current_thread() is threading.main_thread():
        return _equal(answer, reference)
    # Math-Verify's time-outs are alarm signals, which only a main thread gets. So this file is run as a program.
    # -P keeps this folder off that program's path, where code.py and statistics.py would hide Python's own.
    command = [sys.executable, "-P", __file__]
    pair = f"{reference}\0{answer}".encode(errors="replace")
    try:
        finished = subprocess.run(command, input=pair, capture_output=True, timeout=PROCESS_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return False
    return finished.stdout == b"True"


def _equal(answer: str, reference: str) -> bool:
    from math_verify import parse, verify  # It brings SymPy's LaTeX parser, which takes a second to import.

    gold, given = (parse(f"\\boxed{{{text}}}", parsing_timeout=STEP_SECONDS) for text in (reference, answer))
    return bool(verify(gold, given, timeout_seconds=STEP_SECONDS))


if __name__ == "__main__":
    _reference, _, _answer = sys.stdin.buffer.read().decode().partition("\0")
    print(_equal(_answer, _reference), end="")
