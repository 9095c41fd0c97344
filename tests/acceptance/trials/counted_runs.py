from acceptance.trials.reading.summaries import DESCRIBED
from acceptance.trials.verdicts.evaluation import each_summary
from evidence.judging.counted_runs import as_evaluated


def counted_runs_of(evaluation):
    """All of them at once, to hold against what the jobs work out piece by piece."""
    summaries = each_summary(evaluation, parts=DESCRIBED)
    return as_evaluated(evaluation.plan_version.plan, summaries, evaluation.result)
