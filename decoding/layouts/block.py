"""This is Nemotron's layout (paper D.1). It has causal verifier rows, and blocks of masks that see each other."""

from decoding.core.layout import Branch, Layout, Plan, Request, add_causal_verifier


class BlockLayout(Layout):
    name = "block"

    def plan(self, request: Request) -> Plan:
        plan = Plan()
        if request.draft is not None:
            first_call = request.pending[0][0] == 0
            padding = 0 if first_call else max(0, request.pad_to - len(request.draft))
            add_causal_verifier(plan, request, [self.mask_id] * padding)
        for branch in request.branches:
            positions = list(request.unresolved[branch.start : branch.stop])
            tokens = [self.mask_id] * len(positions)
            if branch.apart:  # The branch's own copy of the last verified token stands in for the verifier's.
                position, token = request.pending[-1]
                tokens = [token, *tokens]
                positions = [position, *positions]
                sees = max(plan.settled - 1, 0)
            else:
                sees = len(request.pending) + branch.after
            rows = plan.rows.add("proposal", tokens, positions, sees=sees, within="block", drafting=True)
            plan.proposals.append((branch, plan.read(rows[1:] if branch.apart else rows)))
        return plan

    def opening_branch(self, width: int) -> Branch:
        """The first iteration has no verified token to copy, so that row is one more mask (paper E.2)."""
        return self.branch(0, width + 1)
