from acceptance.trials.models.evaluations import (
    CachedGrid,
    CachedInventory,
    CachedStudy,
    CachedSummary,
    Evaluation,
    ReadingBatch,
)
from acceptance.trials.models.plans import Draft, PlanVersion
from acceptance.trials.models.rounds import Rebaseline, Round
from acceptance.trials.models.runs import FOR_GOOD, Manifest, Run, RunFile, Wrapping
from acceptance.trials.models.trials import Comment, Party, Side, Tombstone, Trial
from acceptance.trials.models.workloads import CachedWorkload

__all__ = [
    "FOR_GOOD",
    "CachedGrid",
    "CachedInventory",
    "CachedStudy",
    "CachedSummary",
    "CachedWorkload",
    "Comment",
    "Draft",
    "Evaluation",
    "Manifest",
    "Party",
    "PlanVersion",
    "ReadingBatch",
    "Rebaseline",
    "Round",
    "Run",
    "RunFile",
    "Side",
    "Tombstone",
    "Trial",
    "Wrapping",
]
