"""Requirements that no tool measures: one party attests, and the other countersigns."""

from evidence.plan.requirement import Requirement
from evidence.rules.bounds import check, in_unit
from evidence.rules.figures import Reason
from evidence.rules.results import Lack, Row
from evidence.rules.series import as_text
from evidence.runs.record import Attestation, Record
from evidence.units import quantity_or_none


def judge_attested(item: Requirement, record: Record, nodes: tuple[str, ...]) -> Row | Lack:
    """The latest answer counts, if it was given to the question as it now reads."""
    own = [
        e for e in record.all(Attestation) if (e.requirement, e.question) == (item.id, item.title)
    ]
    if not own:
        what = "It needs an answer with its evidence, which both parties sign."
        return Lack(reason=Reason.NOT_ATTESTED, message=what, stage="", nodes=nodes)
    entry, number = own[-1], quantity_or_none(own[-1].answer)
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
        within = as_text(entry.answer) == as_text(item.equals) if item.equals else None
    elif number and all(bound.dimension == number.dimension for bound in item.bounds.values()):
        within = check(item, number.amount)[0]
    else:
        what = f"The answer “{entry.answer}” cannot be held against its bound."
        return Lack(reason=Reason.UNIT_MISMATCH, message=what, stage="", nodes=nodes)
    return row.model_copy(update=shown | {"within": within})
