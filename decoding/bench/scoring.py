"""Is an answer right? Boxed answers for maths, and the problem's own tests for code."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

from decoding.errors import InputError

CODE_SECONDS = 10
CODE_MEMORY_BYTES = 2**30
CODE_OUTPUT_BYTES = 2**20

# The mark is written only if the tests run to their end, so exiting early with status 0 is no pass.
_HARNESS = f"""
import resource, sys
mark = sys.stdin.read()
for limit, most in (("AS", {CODE_MEMORY_BYTES}), ("FSIZE", {CODE_OUTPUT_BYTES}), ("CPU", {CODE_SECONDS}), ("CORE", 0)):
    try:
        resource.setrlimit(getattr(resource, "RLIMIT_" + limit), (most, most))
    except ValueError:
        pass  # macOS has no limit on address space
exec(compile(open("program.py", encoding="utf-8").read(), "program.py", "exec"), {{"__name__": "program"}})
with open("passed", "w") as file:
    file.write(mark)
"""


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


def _normal_answer(answer: str) -> str | Decimal:
    answer = re.sub(r"\\(?:text|mathrm|textbf)\{([^{}]*)\}", r"\1", answer)
    answer = re.sub(r"\\left|\\right|\\[!,; ]|\\?\$|\\?%|\^\{?\\circ\}?|\s", "", answer)
    answer = re.sub(r"\\[dt]frac", r"\\frac", answer).replace("{,}", ",").rstrip(".")
    if re.fullmatch(r"-?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?", answer):
        with suppress(InvalidOperation):
            return Decimal(answer.replace(",", ""))
    return answer


def maths_is_correct(text: str, reference: str) -> bool:
    found = boxed_answer(text)
    return found is not None and _normal_answer(found) == _normal_answer(reference)


def code_in(text: str) -> str:
    """The first fenced block that defines something, even if the cap cut it short; else the whole reply."""
    blocks = re.findall(r"```[^\n`]*\n(.*?)(?:```|\Z)", text, re.DOTALL)
    return str(next((block for block in blocks if "def " in block), blocks[0] if blocks else text))


def require_code_limits() -> None:
    if os.name != "posix":
        raise InputError("--run-code needs the process limits of Linux or macOS. Leave it out, or use WSL.")


def passes_tests(program: str) -> bool:
    """Run generated code in a throwaway process with limits on time, memory and output.

    This contains accidents. It is not a security sandbox: the code has the user's files and network.
    """
    mark = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        Path(folder, "program.py").write_text(program, encoding="utf-8", errors="replace")
        process = subprocess.Popen(
            [sys.executable, "-I", "-c", _HARNESS],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(mark.encode(), timeout=CODE_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        passed = Path(folder, "passed")
        return passed.is_file() and passed.read_bytes() == mark.encode()
