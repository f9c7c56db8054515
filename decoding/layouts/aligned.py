"""This is SetDLM's layout (paper D.2), in which a mask predicts its own position and sees no other mask.

A call has four segments. N holds the newly verified tokens, and O the old draft. M holds the verifier's masks, which
lie at the draft's own positions. R holds the masks that make the new proposal.
"""

from decoding.core.layout import Branch, Layout, Plan, Request
from decoding.core.rows import Role


class AlignedLayout(Layout):
    name = "aligned"

    def plan(self, request: Request) -> Plan:
        pending, unresolved = request.pending, request.unresolved
        draft = request.draft or []
        plan = Plan(settled=len(pending))
        rows = plan.rows

        def context(rank: int) -> int:
            """Return how many leading rows a row of this rank sees: N, and the draft tokens of earlier ranks."""
            return len(pending) + min(rank, len(draft))

        role: Role = "prompt" if pending and pending[0][0] == 0 else "N"
        rows.add(role, [token for _, token in pending], [at for at, _ in pending], sees=0, within="causal")
        if request.draft is not None:
            padding = [self.mask_id] * (min(request.pad_to, len(unresolved)) - len(draft))
            old = [*draft, *padding]
            rows.add("O", old, unresolved[: len(old)], sees=[context(rank) for rank in range(len(old))], within="self")
            needed = min(len(draft) + 1, len(unresolved))
            count = max(needed, len(old))
            sees = [context(rank) for rank in range(count)]
            queries = rows.add("M", [self.mask_id] * count, unresolved[:count], sees=sees, within="self")
            plan.verifier_count = len(plan.read(queries[:needed]))
        for branch in request.branches:
            positions = unresolved[branch.start : branch.stop]
            masks = [self.mask_id] * len(positions)
            added = rows.add("R", masks, positions, sees=context(branch.after), within="self", drafting=True)
            if branch.after <= len(draft):
                plan.proposals.append((branch, plan.read(added)))
        return plan

    def every_branch(self, width: int, draft_length: int) -> list[Branch]:
        """Every branch drafts the same window, and there is none for a window accepted whole."""
        return [Branch(after, 0, width) for after in range(width)]

    def branch(self, after: int, stop: int) -> Branch:
        return Branch(after, after + 1, stop)

    def branch_rows(self, reach: int) -> int:
        return reach - 1

    def verifier_rows(self, draft_length: int) -> int:
        return 2 * draft_length + 1
