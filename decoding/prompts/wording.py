"""Word the zero-shot user messages of the benchmark tasks (paper E.3)."""

from typing import Final

WORDING: Final = 2
"""A run records this version. Version 1 asked for MATH-500 and code in other words, and its reports must say so."""

# These are the paper's exact words, because its recorded output hashes depend on them.
MATHS_INSTRUCTION = (
    "Solve the following math problem. Put the final numerical answer inside \\boxed{} at the very end.\n\n"
)
MATH500_INSTRUCTION = "Work out this math problem, and end with your final answer inside \\boxed{}.\n\n"
CODE_ONLY = "Reply with nothing but the code, in one code block, and do not explain it."


def maths_prompt(question: str) -> str:
    return MATHS_INSTRUCTION + question


def humaneval_prompt(stub: str) -> str:
    return f"Complete this Python function, and give the whole of it. {CODE_ONLY}\n\n```python\n{stub}```"


def mbpp_task(description: str, tests: list[str]) -> str:
    return f"{description}\nYour code should pass these tests:\n\n" + "\n".join(tests)


def without_maths_instruction(prompt: str) -> str:
    return prompt.removeprefix(MATHS_INSTRUCTION).removeprefix(MATH500_INSTRUCTION)
