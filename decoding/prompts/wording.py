"""The zero-shot user messages of the benchmark tasks (paper E.3)."""

# The paper's exact words: its recorded output hashes depend on them.
MATHS_INSTRUCTION = (
    "Solve the following math problem. Put the final numerical answer inside \\boxed{} at the very end.\n\n"
)


def maths_prompt(question: str) -> str:
    return MATHS_INSTRUCTION + question


def mbpp_prompt(description: str, tests: list[str]) -> str:
    return f"{description}\nYour code should pass these tests:\n\n" + "\n".join(tests)


def humaneval_prompt(stub: str) -> str:
    return f"Complete this Python function. Reply with the whole function in one code block.\n\n```python\n{stub}```"
