"""This layout serves an untouched causal model with one of our drafters. Its masks predict the next position."""

from decoding.core.layout import Layout, Plan, Request, add_causal_verifier


class AdaptedLayout(Layout):
    """Masks are causal, and each has an embedding of its own: mask j has the id `mask_id + j`."""

    name = "adapted"
    drafts_from_prompt = True

    def plan(self, request: Request) -> Plan:
        plan = Plan()
        add_causal_verifier(plan, request)
        for branch in request.branches:
            # A branch's first position needs no mask: the verifier row before it already predicts it.
            positions = request.unresolved[branch.start : branch.stop - 1]
            masks = range(self.mask_id, self.mask_id + len(positions))
            sees = len(request.pending) + branch.after
            rows = plan.rows.add("proposal", masks, positions, sees=sees, within="causal", drafting=True)
            plan.proposals.append((branch, [branch.after, *plan.read(rows)]))
        if request.draft is None:
            # The verifying call that follows starts from the same last token, so that token is not cached yet.
            plan.verifier_count = 0
            plan.settled -= 1
        return plan

    def branch_rows(self, reach: int) -> int:
        return reach - 1
