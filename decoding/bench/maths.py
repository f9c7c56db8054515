"""Is a maths answer right? The last boxed answer is compared with the reference by Math-Verify."""

import re
import subprocess
import sys
import threading

SECONDS = 5  # for Math-Verify to read or compare one answer, which may be a tower of powers
_STARTING_SECONDS = 30


def boxed_answer(text: str) -> str | None:
    """The last complete, non-empty \\boxed{...}; failing that, the number after the last ####."""
    for opening in reversed(list(re.finditer(r"boxed\s*\{", text))):
        depth = 1
        for brace in re.finditer(r"[{}]", text[opening.end() :]):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                if content := text[opening.end() : opening.end() + brace.start()].strip():
                    return content
                break
    marked = re.findall(r"####\s*(-?[\d,]*\.?\d+)", text)
    return marked[-1] if marked else None


def maths_is_correct(text: str, reference: str) -> bool:
    answer = boxed_answer(text)
    if answer is None or answer == reference:
        return answer is not None
    if threading.current_thread() is threading.main_thread():
        return _equal(answer, reference)
    # Math-Verify's time-outs are alarm signals, which only a main thread gets. So it is given one.
    try:
        command, limit = [sys.executable, "-P", __file__], _STARTING_SECONDS + 3 * SECONDS
        pair = f"{reference}\0{answer}".encode(errors="replace")
        return subprocess.run(command, input=pair, capture_output=True, timeout=limit, check=True).stdout == b"True"
    except subprocess.TimeoutExpired:
        return False


def _equal(answer: str, reference: str) -> bool:
    from math_verify import parse, verify  # it brings SymPy's LaTeX parser, which takes a second

    gold, given = (parse(f"\\boxed{{{text}}}", parsing_timeout=SECONDS) for text in (reference, answer))
    return bool(verify(gold, given, timeout_seconds=SECONDS))


if __name__ == "__main__":
    _reference, _, _answer = sys.stdin.buffer.read().decode().partition("\0")
    print(_equal(_answer, _reference), end="")
