"""An untouched causal LM plus a trained drafter: causal masks that predict the next position."""

from decoding.core.layout import Layout, Plan, Request, add_causal_verifier


class AdaptedLayout(Layout):
    """`mask_id` is the id of mask 0; mask j has its own embedding, under `mask_id + j`."""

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
        if request.draft is None:  # the verifying call that follows starts from the same last token
            plan.verifier_count, plan.settled = 0, plan.settled - 1
        return plan

    def branch_rows(self, reach: int) -> int:
        return reach - 1
