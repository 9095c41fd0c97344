"""Requirements that no tool measures: one party attests, and the other countersigns."""

from evidence.doubts import Doubt, Reason
from evidence.judging.bounds import holds, in_unit
from evidence.judging.evaluation import Row
from evidence.metrics.spellings import plain_word
from evidence.plan.requirement import Requirement
from evidence.plan.scales import is_on_scale
from evidence.runs.record import Attestation, Record
from evidence.units import quantity_or_none


def judge_attested(item: Requirement, record: Record, nodes: tuple[str, ...]) -> Row | Doubt:
    """The latest answer counts, if it was given to the question as it now reads."""
    answers = [
        e for e in record.all(Attestation) if (e.requirement, e.question) == (item.id, item.title)
    ]
    if not answers:
        what = "It needs an answer."
        return Doubt(Reason.NOT_ATTESTED, what, nodes)
    entry, number = answers[-1], quantity_or_none(answers[-1].answer)
    if not is_on_scale(item, entry.answer):
        what = f"The answer “{entry.answer}” is not on the scale that the question states."
        return Doubt(Reason.UNIT_MISMATCH, what, nodes, remedy="Answer on that scale")
    row = Row(
        stage="",
        subject="Attested",
        value=entry.answer,
        detail=entry.evidence,
        nodes=nodes,
        run=entry.run,
        file=entry.file,
    )
    shown = {"value": in_unit(number.amount, number.unit), "unit": number.unit} if number else {}
    if not item.bounds:
        within = plain_word(entry.answer) == plain_word(item.equals) if item.equals else None
    elif number and all(bound.dimension == number.dimension for bound in item.bounds.values()):
        within = holds(item, number.amount)
    else:
        what = f"The answer “{entry.answer}” cannot be held against its bound."
        return Doubt(Reason.UNIT_MISMATCH, what, nodes, remedy="Answer in the unit of the bound")
    return row.model_copy(update=shown | {"within": within})
