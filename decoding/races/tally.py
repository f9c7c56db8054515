"""Count how a lane's drafts have fared, and what sizes its calls had."""

from collections import Counter
from dataclasses import dataclass, field

from decoding.core.lane import Call
from decoding.traces.schema import AfterPrompt


@dataclass
class Tally:
    """A tally adds up one lane's calls. `Run` explains its public fields."""

    drafted: int = 0
    reached: list[int] = field(default_factory=list)
    passed: list[int] = field(default_factory=list)
    _past_prompt: bool = False
    _tokens: int = 0
    _planning: float = 0.0
    _calls: Counter[int] = field(default_factory=Counter)
    _draft_calls: Counter[int] = field(default_factory=Counter)

    def add(self, call: Call, planning: float) -> None:
        self._add_draft(call)
        if self._past_prompt:
            self._tokens += len(call.emitted)
            self._planning += planning
            self._calls[len(call.plan.rows)] += 1
            self._draft_calls.update(small.rows for small in call.draft_calls)
        self._past_prompt = True

    def after_prompt(self) -> AfterPrompt:
        """Return the totals of all calls but the prompt's. Calls are listed as [rows, how many calls had them]."""
        calls = [[rows, count] for rows, count in sorted(self._calls.items())]
        draft_calls = [[rows, count] for rows, count in sorted(self._draft_calls.items())]
        return {"tokens": self._tokens, "calls": calls, "draft_calls": draft_calls, "planning": self._planning}

    def _add_draft(self, call: Call) -> None:
        """Count a call's draft. As in vLLM, that is done before the answer is cut at its stop marker or its cap."""
        draft, outcome = call.draft, call.outcome
        self.drafted += len(draft.positions)
        if draft.parents is None:
            one_failed = outcome.accepted < len(draft)
        else:
            last_accepted = outcome.path[-1] if outcome.path else -1
            one_failed = last_accepted in draft.parents  # It had children, and none of them passed.
        tested = outcome.accepted + 1 if one_failed else outcome.accepted
        for place in range(tested):
            if place == len(self.reached):
                self.reached.append(0)
                self.passed.append(0)
            self.reached[place] += 1
            if place < outcome.accepted:
                self.passed[place] += 1
