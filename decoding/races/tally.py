"""How a lane's drafts have fared, and what its calls were."""

from collections import Counter
from dataclasses import dataclass, field

from decoding.core.lane import Call
from decoding.traces.schema import AfterPrompt


@dataclass
class Tally:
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
        calls, draft_calls = ([[*pair] for pair in sorted(each.items())] for each in (self._calls, self._draft_calls))
        return {"tokens": self._tokens, "calls": calls, "draft_calls": draft_calls, "planning": self._planning}

    def _add_draft(self, call: Call) -> None:
        """As in vLLM, a draft is counted before the answer is cut at its stop marker or its cap."""
        draft, outcome = call.draft, call.outcome
        self.drafted += len(draft.positions)
        if draft.parents is None:
            one_failed = outcome.accepted < len(draft)
        else:
            one_failed = (outcome.path[-1] if outcome.path else -1) in draft.parents
        for place in range(outcome.accepted + one_failed):
            for counts in (self.reached, self.passed):
                counts += [0] * (place + 1 - len(counts))
            self.reached[place] += 1
            self.passed[place] += place < outcome.accepted
