"""The zero-shot user messages of the benchmark tasks (paper E.3). A benchmark keeps the wording that it began with."""

from dataclasses import dataclass

# The paper's exact words: its recorded output hashes depend on them.
MATHS_INSTRUCTION = (
    "Solve the following math problem. Put the final numerical answer inside \\boxed{} at the very end.\n\n"
)
_CODE_ONLY = "Reply with nothing but the code, in one code block, and do not explain it."


@dataclass(frozen=True)
class Wording:
    math500: str
    humaneval: str
    mbpp: str

    def humaneval_prompt(self, stub: str) -> str:
        return f"{self.humaneval}\n\n```python\n{stub}```"

    def mbpp_prompt(self, description: str, tests: list[str]) -> str:
        return f"{description}\nYour code should pass these tests:\n\n" + "\n".join(tests) + self.mbpp


WORDINGS = {
    1: Wording(
        MATHS_INSTRUCTION, "Complete this Python function. Reply with the whole function in one code block.", ""
    ),
    2: Wording(
        "Work out this math problem, and end with your final answer inside \\boxed{}.\n\n",
        f"Complete this Python function, and give the whole of it. {_CODE_ONLY}",
        f"\n\n{_CODE_ONLY}",
    ),
}
CURRENT_WORDING = max(WORDINGS)


def maths_prompt(question: str) -> str:
    return MATHS_INSTRUCTION + question


def without_maths_instruction(prompt: str) -> str:
    for wording in WORDINGS.values():
        prompt = prompt.removeprefix(wording.math500)
    return prompt
