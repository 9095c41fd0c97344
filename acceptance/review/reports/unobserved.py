"""What the evidence does not show. Silence there is not proof that nothing happened."""

from collections.abc import Iterator

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.parts import deliveries_of
from evidence.admission.admitted import Disposition
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict


def unobserved(evaluation: Evaluation) -> list[str]:
    return list(dict.fromkeys(_unobserved(evaluation)))


def _unobserved(evaluation: Evaluation) -> Iterator[str]:
    result, plan = evaluation.result, evaluation.plan_version.plan
    lacking: dict[str, list[str]] = {}
    for requirement in result.requirements:
        for message in (*(lack.message for lack in requirement.missing), *requirement.warnings):
            informational = " (informational)" * (requirement.verdict is Verdict.INFO)
            lacking.setdefault(message, []).append(requirement.id + informational)
    yield from (f"{name_some(ids)}: {message}" for message, ids in lacking.items())
    for delivery in deliveries_of(evaluation):
        if delivery.lacking:
            artifact = delivery.artifact
            yield (
                f"No run that counts holds the {artifact.owner}'s "
                f"“{artifact.title or artifact.id}” of stage "
                f"{delivery.stage} for {name_some(delivery.lacking)}."
            )
    for stage in plan.stages:
        planned, system = plan.nodes_in(stage).count, plan.system.nodes.count
        if planned < system:
            yield f"Stage {stage} was agreed for only {planned} of the {system} nodes."
        if plan.gpus_in(stage) < plan.system.gpus_per_node:
            yield (
                f"Stage {stage} was agreed for only {plan.gpus_in(stage)} of each node's "
                f"{plan.system.gpus_per_node} cards."
            )
        if all(requirement.informational for requirement in plan.requirements_in(stage)):
            yield f"No mandatory requirement applies to stage {stage}."
    identified = {
        node for run in result.runs if run.counted for node, cards in run.cards.items() if cards
    }
    if plan.system.gpus_per_node and (nameless := [n for n in result.nodes if n not in identified]):
        yield f"No run identifies the cards of {name_some(nameless)} by UUID."
    unread = [
        f"{run.id}/{file.path}"
        for run in result.runs
        if run.counted
        for file in run.files
        if not file.formats and not file.error
    ]
    if unread:
        yield f"Kept as attachments, and not read: {name_some(unread)}."
    if more := sum(
        run.unlisted_files.get(Disposition.ATTACHMENT, 0) for run in result.runs if run.counted
    ):
        yield f"Other runs hold {more:,} more attachments, which were not read either."
    yield from result.warnings
