"""From a signed proposal down to the raw files, and from those up to the verdict again."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from evidence.archive import layout
from evidence.archive.audit import Audit
from evidence.archive.certificates import check_certificate
from evidence.archive.evaluated import SIGNED, Evaluated
from evidence.archive.layout import attachment_path
from evidence.archive.order import check_order
from evidence.archive.signatures import History, signed_plan
from evidence.archive.tranches import part_decided
from evidence.checking import measure, measure_all
from evidence.errors import BrokenProof
from evidence.hosts import name_some
from evidence.judging.baseline import accepted
from evidence.judging.evaluation import Evaluation, Row
from evidence.judging.judge import judge
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.folder import Run
from evidence.runs.record import Record, Withheld
from evidence.signoff import record as joint
from evidence.signoff.certificate import Outcomes
from evidence.signoff.retest import retest_record, retest_runs
from evidence.signoff.tally import CONFIRMATION
from evidence.units import show_value
from evidence.workers import Step

#: Gives the figures of the runs under a root of the archive, in place of reading their files.
KeptFigures = Callable[[str, Plan, Sequence[Run]], Sequence[MeasuredRun]]


class Rederivation:
    def __init__(
        self,
        audit: Audit,
        history: History,
        contents: Mapping[str, Any],
        version: str,
        kept: KeptFigures | None = None,
    ) -> None:
        self._audit, self._history, self._version, self._kept = audit, history, version, kept
        self._folders = contents["folders"]
        self._baseline: tuple[list[Run], Record] | None = None
        self.kept_back: set[str] = set()

    def decision(self, proposal: Mapping[str, Any]) -> None:
        audit = self._audit
        runs = None
        with audit.checking("evidence", "The raw files are those that the decision names."):
            evaluated = self._evaluated("", proposal)
            runs = evaluated.runs(evaluated.manifested(), evaluated.record)
            self.kept_back |= evaluated.hashes_kept_back()
            self._check_findings(proposal)
            _check_packing_lists(audit, proposal)
            if digest := evaluated.inputs["baseline"]:
                earlier = Evaluated(audit, layout.BASELINE, digest, self._folders)
                self._baseline = earlier.runs(earlier.manifested(), earlier.record), earlier.record
        if runs is None:
            return
        audit.forget("runs/")
        audit.forget(f"{layout.BASELINE}runs/")
        with audit.checking("verdict"):
            plans = [p for p in self._history.proposals.values() if p["kind"] == "plan"]
            agreed = [p for p in plans if p["inputs"]["plan"] == evaluated.inputs["plan"]]
            signed = evaluated.result("outcome")
            audit.result.verdict = proposal["content"]["verdict"]
            _check_terms(audit, proposal["content"], signed)
            plan, version = signed_plan(audit, agreed[0]), evaluated.inputs["product_version"]
            measured = self._measure("", plan, runs, evaluated.record)
            whole = self._judge(plan, measured, evaluated.record, signed)
            derived = part_decided(audit, proposal["content"], plan, signed, whole)
            audit.result.derived_verdict = derived.verdict
            audit.result.hindsight = derived.hindsight
            audit.result.notes += filter(
                None, [derived.outages_left_out, derived.uncounted_summary]
            )
            audit.result.notes += (one.in_words for one in derived.searched)
            audit.result.notes += (one.sentence for one in derived.cluster_failures)
            self._compare("The verdict", signed, derived, version)
            with audit.checking("certificate"):
                outcomes = Outcomes(proposal["content"], plan, signed)
                is_same = version == self._version
                check_certificate(
                    audit, outcomes, measured, evaluated.record, is_same_version=is_same
                )
                check_order(
                    audit, self._history, proposal, outcomes, whole, is_same_version=is_same
                )

    def closure(self, root: str, proposal: Mapping[str, Any], decision: str) -> None:
        audit, content = self._audit, proposal["content"]
        with audit.checking("evidence"):
            agreement = self._history.agreement(decision)
            if agreement is None or content["decision"] != decision:
                raise BrokenProof(f"{root} closes a condition of no decision that is signed here.")
            condition = agreement.terms["content"]["conditions"][content["condition"] - 1]
            if proposal["kind"] == CONFIRMATION:
                _check_confirmed(audit, content["condition"], condition)
                return
            plan, evaluated = (
                Plan.model_validate(condition["plan"]),
                self._evaluated(root, proposal),
            )
            since = datetime.fromisoformat(agreement.at)
            chosen = retest_runs(plan, evaluated.manifested(), evaluated.record, since)
            record = retest_record(evaluated.record, {one.description.id for one in chosen})
            runs = evaluated.runs(chosen, record)
            self.kept_back |= evaluated.hashes_kept_back()
            with audit.checking("verdict"):
                name = root + layout.EVALUATION.format("retest")
                audit.expect(name, proposal["inputs"]["retest"], SIGNED)
                signed = evaluated.result("retest")
                if not signed.verdict.passes:
                    audit.fault(f"Condition {content['condition']} is closed on a failed retest.")
                what = f"The retest of condition {content['condition']}"
                measured = self._measure(root, plan, runs, record)
                derived = self._judge(plan, measured, record, signed, is_excerpt=True)
                self._compare(what, signed, derived, content["product_version"])

    def _evaluated(self, root: str, proposal: Mapping[str, Any]) -> Evaluated:
        audit, history = self._audit, self._history
        evaluated = Evaluated(audit, root, proposal["inputs"]["evaluation"], self._folders)
        if evaluated.inputs["trial"] != proposal["trial"]:
            audit.fault("The evaluation belongs to another trial.")
        listed, place = evaluated.part("evidence")["runs"], history.place_of(proposal)
        for sequence, name in history.registered:
            if sequence <= place and name not in listed:
                audit.fault(f"Run {name} is in the audit trail, but was left out of the evidence.")
        proves = "" if root else "The record of joint decisions follows from the signatures."
        with audit.checking("record", proves):
            entries = list(joint.entries(history.agreed_before(proposal)))
            rebuilt = Record.model_validate({"entries": entries}).entries
            used = tuple(e for e in evaluated.record.entries if not isinstance(e, Withheld))
            if rebuilt != used or entries[0]["plan"] != evaluated.inputs["plan"]:
                odd = [e.kind for e in (*used, *rebuilt) if (e in used) != (e in rebuilt)]
                audit.fault(
                    f"The record is not what the parties signed: {name_some(odd or ['order'])}."
                )
        return evaluated

    def _check_findings(self, proposal: Mapping[str, Any]) -> None:
        audit = self._audit
        if audit.expect(layout.FINDINGS, proposal["inputs"]["findings"], SIGNED):
            for finding in audit.document(layout.FINDINGS)["findings"]:
                for file in (f for one in finding["comments"] for f in one["attachments"]):
                    audit.expect(
                        attachment_path(file), file["sha256"], "the file that was attached"
                    )

    def _measure(
        self, root: str, plan: Plan, runs: Sequence[Run], record: Record
    ) -> Sequence[MeasuredRun]:
        if self._kept is None:
            return measure_all(plan, runs, record, self._audit.workers, measure)
        kept = self._kept(root, plan, runs)
        if [one.run.id for one in kept] != [run.description.id for run in runs]:
            raise BrokenProof("The figures that were kept are not those of these runs.")
        return kept

    def _judge(
        self,
        plan: Plan,
        runs: Sequence[MeasuredRun],
        record: Record,
        signed: Evaluation,
        *,
        is_excerpt: bool = False,
    ) -> Evaluation:
        layers = []
        if self._baseline:
            earlier, then = self._baseline
            known = [run for run in earlier if then.filed(run.description).stage in plan.stages]
            layers.append((self._measure(layout.BASELINE, plan, known, then), then))
        self._audit.workers.progress(Step("Judging"))
        baseline = accepted(plan, layers)
        return judge(
            plan,
            runs,
            record,
            baseline,
            # An addendum holds only the retest's runs, so the numbering cannot be followed.
            gaps={} if is_excerpt else None,
            in_full=not signed.is_abridged,
        )

    def _compare(self, what: str, signed: Evaluation, derived: Evaluation, version: str) -> None:
        result, differences = self._audit.result, list(_differences(signed, derived))
        words = "; ".join(differences[:10])
        if not differences:
            result.proved.append(f"{what} follows from the raw files: {derived.sentence}")
        elif version != self._version and not result.problems:
            result.differs_by_version = True
            result.worse += (name for name in _worse(signed, derived) if name not in result.worse)
            result.notes.append(
                f"{what} was computed by Rackproof {version}, and this is {self._version}, which "
                f"reads the same unaltered files differently: {words}. That is no sign of "
                "tampering, but the parties should look at it."
            )
        else:
            self._audit.fault(f"{what} does not follow from the raw files: {words}.")


def _check_packing_lists(audit: Audit, proposal: Mapping[str, Any]) -> None:
    signed = proposal["inputs"].get("serials")
    if signed and audit.expect(layout.SERIALS, signed, SIGNED):
        comparison = audit.document(layout.SERIALS)
        for file in comparison["lists"]:
            audit.expect(layout.packing_list_path(file), file["sha256"], "the list that was signed")
        audit.result.notes.append(
            f"The packing list, as it was signed and not compared again: {comparison['sentence']}"
        )


def _check_confirmed(audit: Audit, number: int, condition: Mapping[str, Any]) -> None:
    if condition["plan"] is not None or condition["requirement"]:
        raise BrokenProof(f"Condition {number} needs a retest, but is closed by a confirmation.")
    audit.result.not_proved.append(
        f"That condition {number} was met: by the decision's terms, the parties' word closes it."
    )


def _worse(signed: Evaluation, derived: Evaluation) -> Iterator[str]:
    """The requirements that now fare worse, as a whole or on any node."""
    for then, now in zip(signed.requirements, derived.requirements, strict=True):
        on_nodes = ((verdict, now.nodes.get(node, verdict)) for node, verdict in then.nodes.items())
        if any(new.rank < old.rank for old, new in ((then.verdict, now.verdict), *on_nodes)):
            yield then.id


def _differences(signed: Evaluation, derived: Evaluation) -> Iterator[str]:
    def gist(evaluation: Evaluation) -> dict[str, str]:
        to_come = evaluation.tranche.to_come if evaluation.tranche else {}
        return {
            "the trial": evaluation.verdict,
            "the number of admitted runs": str(sum(run.admitted for run in evaluation.runs)),
            **{
                one.id: f"{one.verdict} at {show_value(one.actual, one.unit)}"
                for one in evaluation.requirements
            },
            "what is still to come": name_some(sorted(to_come)) or "nothing",
            **{
                f"the search for the culprit in {one.stage}, from run {one.id},": name_some(
                    [culprit.name for culprit in one.culprits] or ["no culprit"],
                    len(one.culprits) + 1,
                )
                for one in evaluation.searched
            },
            **{f"node {node}": verdict for node, verdict in evaluation.nodes.items()},
        }

    then, now = gist(signed), gist(derived)
    for name in (name for name in then | now if then.get(name) != now.get(name)):
        yield f"{name} was signed as {then.get(name)}, and is derived as {now.get(name)}"
    for first, second in zip(signed.requirements, derived.requirements, strict=False):
        if second.verdict.rank < first.verdict.rank and second.missing:
            yield f"of {first.id} it says “{second.missing[0].message}”"
        values = [Counter(map(_measured, r.values)) for r in (first, second)]
        by_node = [(r.worst_passing, r.typical, r.unlisted) for r in (first, second)]
        is_alike = values[0] == values[1] and (not signed.is_abridged or by_node[0] == by_node[1])
        if then.get(first.id) == now.get(first.id) and not is_alike:
            yield f"some values of {first.id} differ"


def _measured(row: Row) -> tuple[str | None, ...]:
    return row.run, row.node, row.gpu, str(row.value)


def _check_terms(audit: Audit, content: Mapping[str, Any], signed: Evaluation) -> None:
    if content["verdict"] != signed.verdict:
        audit.fault(f"The decision names the verdict {content['verdict']}, not {signed.verdict}.")
    for node, verdict in signed.nodes.items():
        if content["nodes"].get(node, content["outcome"]) == "accepted" and not verdict.passes:
            audit.fault(f"{node} is plainly accepted, but its verdict is {verdict}.")
