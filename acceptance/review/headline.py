"""A verdict in one sentence, for a reader who counts servers rather than requirements."""

from acceptance.review.grid import tally
from acceptance.trials.models import Evaluation
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict


def headline(evaluation: Evaluation) -> str:
    brief = evaluation.brief
    counts, unnamed = tally(evaluation.plan_version.plan, brief)
    total = counts.total() + unnamed
    failed, lacking = counts[Verdict.FAIL], counts[Verdict.INSUFFICIENT] + unnamed
    of_requirements = brief.sentence[:1].lower() + brief.sentence[1:]
    if brief.verdict.passes:
        return f"Ready to sign: {of_requirements}"
    culprits = name_some([one.name for one in brief.unrepaired], 3)
    if culprits and brief.verdict is not Verdict.FAIL:
        return f"A repair of {culprits} is needed: {of_requirements}"
    if brief.verdict is not Verdict.FAIL:
        where = f" for {_servers(lacking, total)}" if total > 1 and lacking else ""
        return f"More evidence is needed{where}: {of_requirements}"
    if total == 1 or not failed:
        return f"The plan is not met: {of_requirements}"
    unmet = brief.having(Verdict.FAIL)
    why = f"{len(unmet)} requirements are not met"
    if len(unmet) == 1:
        why = f"“{unmet[0].title or unmet[0].id}” is not met"
    sentence = f"{_servers(failed, total).capitalize()} failed: {why}."
    explained = {name for one in brief.searches if one.unrepaired for name in one.requirements}
    if explained.issuperset(one.id for one in unmet):
        sentence = f"The servers failed together, and the search points to {culprits}: {why}."
    elif culprits:
        sentence += f" The search points to {culprits}."
    if lacking:
        sentence += f" Evidence is lacking for {lacking:,} more server{'s' * (lacking > 1)}."
    return sentence


def _servers(count: int, total: int) -> str:
    return f"all {total:,} servers" if count == total else f"{count:,} of {total:,} servers"
