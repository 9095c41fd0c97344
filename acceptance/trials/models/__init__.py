from acceptance.trials.models.evaluations import (
    CachedSummary,
    Evaluation,
    EvaluationIndex,
    ReadingBatch,
)
from acceptance.trials.models.imports import Examination, Import
from acceptance.trials.models.notes import CachedNote, CachedParts
from acceptance.trials.models.pieces import TextPiece
from acceptance.trials.models.plans import Draft, DryRun, PlanVersion
from acceptance.trials.models.rounds import Rebaseline, Round
from acceptance.trials.models.runs import FOR_GOOD, Manifest, Run, RunFile, RunNode, Wrapping
from acceptance.trials.models.studies import CachedStudy, CachedTile, WantedRun
from acceptance.trials.models.trials import Comment, Party, Side, Tombstone, Trial
from acceptance.trials.models.workloads import CachedWorkload

__all__ = [
    "FOR_GOOD",
    "CachedNote",
    "CachedParts",
    "CachedStudy",
    "CachedSummary",
    "CachedTile",
    "CachedWorkload",
    "Comment",
    "Draft",
    "DryRun",
    "Evaluation",
    "EvaluationIndex",
    "Examination",
    "Import",
    "Manifest",
    "Party",
    "PlanVersion",
    "ReadingBatch",
    "Rebaseline",
    "Round",
    "Run",
    "RunFile",
    "RunNode",
    "Side",
    "TextPiece",
    "Tombstone",
    "Trial",
    "WantedRun",
    "Wrapping",
]
