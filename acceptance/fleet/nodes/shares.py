"""Each node's share of an evaluation. Of a fleet, the whole is slow to read."""

import json

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.index import line_in, read_lines, read_parts
from acceptance.trials.verdicts.parts import measured_runs, outline_of, run_results
from evidence.judging import evaluation as results
from evidence.judging.node_values import runs_to_list, with_own_values
from evidence.views.node_shares import EVERYONE, Share, in_order, of_one_node


def result_for(evaluation: Evaluation, node: str) -> results.Evaluation:
    """With each of its cards' values, also where the evaluation leaves them out."""
    brief, lines = evaluation.brief, read_lines(evaluation, "shares", (node, EVERYONE))
    shares = [Share.model_validate_json(line) for line in lines.values()]
    names = {f"nodes of {one.id}": one.id for one in brief.requirements}
    found = ((names[k], line_in(text, node)) for k, text in read_parts(evaluation, *names).items())
    answers = {requirement: json.loads(line) for requirement, line in found if line}
    runs = run_results(evaluation, in_order(share.runs for share in shares)).values()
    changes = tuple(one for one in outline_of(evaluation).changes if node in one.first_runs)
    own = of_one_node(brief.model_copy(update={"changes": changes}), node, shares, answers, runs)
    if not own.is_abridged:
        return own
    measured = measured_runs(evaluation, runs_to_list(own))
    medians = json.loads(read_parts(evaluation, "peer medians")["peer medians"])
    return with_own_values(evaluation.plan_version.plan, own, measured, medians)
