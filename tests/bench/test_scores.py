"""Equal answers score as equal, code is taken from the right place, and a report names its wording."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from decoding.bench.code import code_in
from decoding.bench.maths import maths_is_correct
from decoding.bench.paper import unlike_the_paper
from decoding.prompts.wording import WORDING

RIGHT, WRONG = "def f():\n    return 1\n", "def f():\n    return 2\n"


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        (r"\$2,400", "2400", True), ("8", "9", False), (r"\frac{3}{4}", r"\frac34", True),
        ("0.25", r"\frac{1}{4}", True), ("2/7", r"\frac{2}{7}", True), (r"\sqrt{5}", r"\sqrt5", True),
        (r"36 \text{ pears}", "36", True), ("21", r"21\mbox{ m}^2", True), ("y = 6", "6", True),
        (r"\begin{pmatrix}4\\7\end{pmatrix}", r"\begin{pmatrix} 4 \\ 7 \end{pmatrix}", True),
    ],
)  # fmt: skip
def test_equal_answers_written_differently(answer, reference, right):
    assert maths_is_correct(f"So \\boxed{{{answer}}}", reference) == right


def test_maths_is_scored_off_the_main_thread_too():
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(maths_is_correct, [r"\boxed{0.25}", r"\boxed{0.3}"], ["1/4"] * 2)) == [True, False]


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>```python\n{WRONG}```</think>\n```python\n{RIGHT}```",
        f"```python\n{WRONG}assert f() == 0\n```\nThat fails. Corrected:\n```python\n{RIGHT}```",
        f"```python\n{RIGHT}```\nUse it so:\n```python\nprint(f(0))\n```",
        "```\nimport math\ndef one():\n    return math.ceil(0.5)\n```\nand\n```\ndef f():\n    return one()\n```",
        f"{RIGHT}```\nThat is all.",
        "Here it is:\n\n    def f():\n        return 1\n\nThat is all.",
        f"Here it is: ```python\n{RIGHT}",
        RIGHT,
    ],
)
def test_the_replys_final_code_is_taken(reply):
    scope = {}
    exec(code_in(reply), scope)
    assert scope["f"]() == 1


def test_a_report_says_how_its_releases_prompts_differ_from_the_papers():
    assert "asks for a numerical answer" in " ".join(unlike_the_paper("math500", 1))
    assert "other words" in " ".join(unlike_the_paper("math500", WORDING))
    assert "exact match" in " ".join(unlike_the_paper("gsm8k", WORDING))
