"""Score a reply's code: find it in the reply, and run it against the problem's own tests."""

import ast
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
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


def code_in(text: str) -> str:
    """Return the reply's final code. That is its last block that defines something, even if the cap cut it short."""
    reply = text.rpartition("</think>")[2]
    parts = re.split(r"```[^\n`]*(?:\n|\Z)", reply)  # Prose and fenced blocks alternate.
    if len(parts) == 2 and _defines(parts[0]) and not _defines(parts[1]):  # Nothing opened the closing fence.
        return parts[0]
    blocks = parts[1::2]
    if not blocks:
        return _unfenced(reply)
    defining = [textwrap.dedent(block) for block in blocks if _defines(block)]
    if not defining:
        return blocks[0]  # This is a function's body alone, which completes the task's stub.
    compiling = [block for block in defining if _compiles(block)]
    if not compiling:
        return defining[-1]
    # A later block replaces an earlier one's function, but may also lean on its imports and helpers.
    *earlier, last = compiling
    return "\n".join([*map(_definitions, earlier), last])


def _defines(code: str) -> bool:
    return bool(re.search(r"(?m)^[ \t]*def \w+\(", code))


def _compiles(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _definitions(code: str) -> str:
    """Return only the imports, functions and classes of `code`."""
    kept = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    return "\n".join(ast.unparse(statement) for statement in ast.parse(code).body if isinstance(statement, kept))


def _unfenced(reply: str) -> str:
    """Return the code of a reply with no fences: its last indented block if there is prose too, and else all of it."""
    indented = [block for block in re.findall(r"(?m)(?:^(?:    .*|\t.*|)\n?)+", reply) if _defines(block)]
    return textwrap.dedent(indented[-1]) if indented and not _compiles(reply) else reply


def require_code_limits() -> None:
    """Refuse to run code on a system that cannot limit its time and memory."""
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
