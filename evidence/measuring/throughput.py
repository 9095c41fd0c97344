"""A whole job's throughput, from whatever its log reports."""

from dataclasses import replace
from fractions import Fraction

from evidence.columns import Coded, Groups
from evidence.measuring.figures import Figures, Flag, Split
from evidence.measuring.sample import Sample
from evidence.measuring.statistics import Ranking, reduce, with_amounts
from evidence.measuring.subjects import Subjects
from evidence.metrics.spellings import plain_word
from evidence.plan.requirement import Requirement


def is_the_jobs(rule: Requirement) -> bool:
    is_a_rate = rule.metric == "train.throughput" and rule.statistic not in (
        "sum",
        "count",
        "share",
    )
    return is_a_rate and rule.each == "run" and "per" not in (*rule.where, *rule.by)


def best_reported(sample: Sample) -> Sample:
    """The job's own figure where there is one, else each card's, else that of any one GPU."""
    per_gpu = sample.label("per").test(lambda per: plain_word(per) in ("gpu", "device"))
    has_card = sample.places.test(lambda place: place.card)
    for rows in (~per_gpu & ~has_card, has_card):
        if (rows & sample.known).any():
            return sample.take(rows)
    return sample


def is_by_card(sample: Sample) -> bool:
    return bool(len(sample)) and sample.places[0].card is not None


def gpus_behind(sample: Sample, subjects: Subjects) -> int:
    """How many GPUs one reading stands for. `per=gpu` is multiplied by the GPUs that ran."""
    if is_by_card(sample) or plain_word(sample.label("per")[0]) not in ("gpu", "device"):
        return 1
    planned = max(subjects.gpus, 1) * len(subjects.run.nodes)
    return min(len(subjects.run.declared_cards) or planned, planned)


def of_the_job(sample: Sample, subjects: Subjects, statistic: str) -> Figures:
    values = sample.as_values(subjects.run.description.id)
    if not len(sample):
        return values
    if is_by_card(sample):
        return _added_up(sample, values, statistic)
    figures = reduce(values, statistic)
    if (gpus := gpus_behind(sample, subjects)) == 1:
        return figures
    figures = with_amounts(figures, [figures.amount(row) * gpus for row in range(len(figures))])
    return replace(
        figures, details=Coded.constant(f"a GPU's throughput × {gpus} GPUs", len(figures))
    )


def _added_up(sample: Sample, values: Figures, statistic: str) -> Figures:
    """The sum of each card's statistic. Under `every`, of their lowest, highest and median."""
    cards = Groups.by(sample.figures(), sample.places.map(lambda place: place.key))
    numbered: Coded[Split] = Coded(cards.ids, tuple((("card", str(n)),) for n in range(len(cards))))
    roles = {statistic: Flag.JUDGED | Flag.TYPICAL}
    if statistic == "every":
        roles = {"min": Flag.JUDGED, "max": Flag.JUDGED, "median": Flag.TYPICAL}
    parts = []
    for name, role in roles.items():
        each = reduce(replace(values, splits=numbered), name)
        each = replace(each, splits=values.splits.take(cards.firsts))
        figures = Groups.by(each.subjects, each.splits)
        totals = [sum(map(each.amount, rows), Fraction()) for rows in figures.each()]
        slowest = each.take(Ranking(each.floats(), figures).rows("min")[0])
        details = Coded.of([f"the sum of {size} cards" for size in figures.sizes()])
        parts.append(replace(with_amounts(slowest, totals), details=details).with_role(role))
    return Figures.join(parts)
