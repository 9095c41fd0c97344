"""What has gone wrong with servers since they were accepted."""

from acceptance.review.models import Decision
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.parts import problems_of
from evidence.signoff.order import Decided, Setback, accepted_by, setbacks


def signed_decisions(now: Evaluation) -> list[Decided]:
    """The trial's, in the order of their signing."""
    agreed = Decision.objects.filter(trial=now.trial_id, proposal__state=Proposal.State.AGREED)
    heavy = ("evaluation__outcome", "evaluation__evidence", "evaluation__record")
    listed = agreed.select_related("proposal", "evaluation").defer(*heavy)
    return [
        Decided(
            one.proposal.digest,
            one.proposal.content,
            list(one.evaluation.brief.nodes),
            runs=_unchanged_runs(one.evaluation, now) if one.exceptions else (),
        )
        for one in listed.order_by("proposal__closed_in")
    ]


def _unchanged_runs(then: Evaluation, now: Evaluation) -> set[str] | None:
    """None if that is all of them."""
    if then.inputs["evidence"] == now.inputs["evidence"]:
        return None
    before, after = then.manifests, now.manifests
    return {name for name, manifest in after.items() if before.get(name) == manifest}


def setbacks_of(now: Evaluation) -> list[Setback]:
    """The problems are read only if the brief shows an accepted server that does not pass."""
    parts = [one.nodes for one in now.brief.tranches] or [now.brief.nodes]
    unproved = [node for nodes in parts for node, own in nodes.items() if not own.passes]
    accepted = accepted_by(signed_decisions(now)) if unproved else {}
    return setbacks(problems_of(now), accepted) if accepted.keys() & unproved else []
