"""The packing lists against the inventory, kept in pages so that showing one reads only that."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

from django.db.models import Sum
from django.db.models.functions import Length
from pydantic import TypeAdapter

from acceptance.common.database import in_batches
from acceptance.common.errors import NotYet
from acceptance.common.middleware import is_serving
from acceptance.jobs import services as jobs
from acceptance.review.models import PackingList
from acceptance.trials.inventories import catch_up, inventory_of
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.reading.notes import Notes, key_of
from acceptance.trials.storing.tables import READING
from evidence.runs.record import Repair
from evidence.serials.comparison import Comparison, Line, Standing
from evidence.serials.inventory import Inventory
from evidence.serials.matching import compare
from evidence.serials.packing_list import Listed

JOB = "compare_packing_lists"
_LINES_OF_A_PAGE = 100
#: A request compares lists of up to this size itself: about 5,000 serials.
_FEW_BYTES = 2**19


@dataclass(frozen=True)
class _Head:
    counts: dict[Standing, int]
    not_compared: list[str]
    is_of_a_part: bool
    #: A page's key is the digest of its lines, so the next verdict shares most pages.
    pages: list[str]


@dataclass(frozen=True)
class _ReadingWithoutItems:
    notes: list[str] = field(default_factory=list)


_WITHOUT_ITEMS = TypeAdapter(_ReadingWithoutItems)
_HOW_READ = Notes[list[str]]("how a list was read", list[str])
_HEADS = Notes[_Head]("comparison", _Head)
_PAGES = Notes[list[Line]]("comparison page", list[Line])


def in_force(lists: Sequence[PackingList]) -> list[PackingList]:
    """The last one that replaced those before it, and its additions."""
    first = max((at for at, one in enumerate(lists) if not one.is_addition), default=0)
    return list(lists[first:])


def notes_on(packing_list: PackingList) -> list[str]:
    """How it was read."""
    key = key_of(packing_list.number)

    def make(_: list[str]) -> Iterator[tuple[str, list[str]]]:
        yield key, _WITHOUT_ITEMS.validate_json(packing_list.reading).notes

    return _HOW_READ.of(packing_list.trial_id, {key: key}, make)[key]


def compare_packing_lists(trial_id: uuid.UUID) -> None:
    """Makes the comparison before a page asks for it, and forgets the earlier ones."""
    lists = in_force(list(PackingList.objects.filter(trial=trial_id).defer("reading")))
    if not lists:
        return
    for one in lists:
        notes_on(one)
    if evaluation := Trial.objects.get(id=trial_id).evaluation:
        catch_up(evaluation)
    pages = _head_of(lists, evaluation).pages
    _HEADS.forget_all_but(trial_id, [_key(lists, evaluation)])
    _PAGES.forget_all_but(trial_id, pages)


def comparison_of(lists: Sequence[PackingList], evaluation: Evaluation | None) -> Comparison:
    """Raises NotYet in a request that comes ahead of the job, if the lists are long."""
    if not lists:
        return _compare(lists, None)
    head = _head_of(lists, evaluation)

    def make_again(keys: list[str]) -> Iterator[tuple[str, list[Line]]]:
        pages = dict(_pages_of(_compare(lists, evaluation)))
        return ((key, pages[key]) for key in keys)

    def read(places: range) -> list[Line]:
        first, skipped = divmod(places.start, _LINES_OF_A_PAGE)
        keys = head.pages[first : places[-1] // _LINES_OF_A_PAGE + 1]
        pages = _PAGES.of(lists[0].trial_id, {key: key for key in keys}, make_again)
        return [line for key in keys for line in pages[key]][skipped : skipped + len(places)]

    lines = _KeptLines(range(sum(head.counts.values())), read)
    return Comparison(lines, head.counts, head.not_compared, head.is_of_a_part)


def _key(lists: Sequence[PackingList], evaluation: Evaluation | None) -> str:
    return key_of(evaluation and evaluation.digest, [one.number for one in lists])


def _head_of(lists: Sequence[PackingList], evaluation: Evaluation | None) -> _Head:
    trial_id, key = lists[0].trial_id, _key(lists, evaluation)

    def make(_: list[str]) -> Iterator[tuple[str, _Head]]:
        _leave_long_lists_to_the_job(lists, evaluation)
        whole = _compare(lists, evaluation)
        pages, kept = list(_pages_of(whole)), _PAGES.kept_keys(trial_id)
        for new in in_batches((page for page in pages if page[0] not in kept), 20):
            _PAGES.keep(trial_id, dict(new))
        keys = [own for own, _ in pages]
        yield key, _Head(whole.counts, whole.not_compared, whole.is_of_a_part, keys)

    return _HEADS.of(trial_id, {key: key}, make)[key]


def _leave_long_lists_to_the_job(
    lists: Sequence[PackingList], evaluation: Evaluation | None
) -> None:
    """It compares them with the whole order, and never with one tranche."""
    if not is_serving() or (evaluation and evaluation.brief.tranche):
        return
    rows = PackingList.objects.filter(id__in=[one.id for one in lists])
    if rows.aggregate(size=Sum(Length("reading")))["size"] > _FEW_BYTES:
        if not jobs.is_owed(JOB, lists[0].trial_id):
            jobs.enqueue(JOB, lists[0].trial_id)
        raise NotYet("The packing list is still being compared with the serials that were found.")


def _pages_of(whole: Comparison) -> Iterator[tuple[str, list[Line]]]:
    return ((key_of(page), page) for page in in_batches(whole.lines, _LINES_OF_A_PAGE))


def _items_of(lists: Sequence[PackingList]) -> list[Listed]:
    items = []
    for one in lists:
        own = READING.validate_json(one.reading).items
        if len(lists) > 1:
            own = [replace(i, sheet=f"list {one.number}, {i.sheet}".rstrip(", ")) for i in own]
        items += own
    return items


def _compare(lists: Sequence[PackingList], evaluation: Evaluation | None) -> Comparison:
    if evaluation is None:
        return compare(_items_of(lists), Inventory((), []), ())
    items, brief = _items_of(lists), evaluation.brief
    repairs = evaluation.joint_record.all(Repair)
    if brief.tranche is None:
        return compare(items, inventory_of(evaluation), repairs, undelivered={*brief.undelivered})
    # The other tranches' rows can be told from strays only beside the whole order's inventory.
    whole = evaluation.trial.evaluations.get(revision=evaluation.revision, tranche="")
    others = whole.brief.nodes.keys() - brief.nodes.keys()
    return compare(items, inventory_of(whole), repairs, left_out=others)


class _KeptLines(Sequence[Line]):
    """Counting and slicing them reads nothing."""

    def __init__(self, places: range, read: Callable[[range], list[Line]]) -> None:
        self._places, self._read = places, read

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Line]:
        return iter(self._read(self._places) if self._places else ())

    @overload
    def __getitem__(self, at: int) -> Line: ...
    @overload
    def __getitem__(self, at: slice) -> "_KeptLines": ...
    def __getitem__(self, at: Any) -> "Line | _KeptLines":
        chosen = self._places[at]
        if isinstance(chosen, range):
            return _KeptLines(chosen, self._read)
        return self._read(range(chosen, chosen + 1))[0]
