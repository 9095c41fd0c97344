"""A node whose driver, firmware, cards or power limit changed is a new test object."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evidence.hosts import name_some
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Change, State
from evidence.measuring import facts
from evidence.metrics.spellings import same_version
from evidence.plan.schema import Plan
from evidence.runs.record import Equivalence, Record

CARDS, TESTED = "cards", "tested: "
WATCHED = facts.WATCHED | {CARDS: "The set of cards"}
#: What is watched, whose it is, and the family of tools whose spelling of it can be compared.
_Key = tuple[str, str, str]
_ORDER = ("before", None, "after")


_Seen = dict[_Key, list[str]]


def _seen_in(plan: Plan, run: CountedRun) -> dict[str, _Seen]:
    """By node."""
    seen: dict[str, _Seen] = defaultdict(lambda: defaultdict(list))
    own = [fact for fact in run.measured.facts if fact.metric in WATCHED]
    for fact in sorted(own, key=lambda fact: _ORDER.index(fact.snapshot)):
        if fact.card is None or fact.card.uuid:
            family = "rocm-smi" if fact.tool == "rocm-smi" else ""
            key = fact.metric, fact.card.key if fact.card else "", family
            seen[fact.node][key].append(fact.text)
    for node, cards in run.measured.cards.items():
        uuids = sorted(card.uuid for card in cards if card.uuid)
        if uuids and len(uuids) >= plan.system.gpus_per_node:
            seen[node][CARDS, "", ""].append(" ".join(uuids))
    return seen


def _is_steady(seen: Sequence[_Seen]) -> bool:
    """Every run says the same, letter for letter."""
    firsts: dict[_Key, str] = {}
    return all(
        texts.count(firsts.setdefault(key, texts[0])) == len(texts)
        for one in {id(one): one for one in seen}.values()
        for key, texts in one.items()
    )


def apply_changes(plan: Plan, runs: Sequence[CountedRun], record: Record) -> list[Change]:
    """Marks the runs that were made on an earlier test object. They can still fail."""
    by_node: dict[str, list[CountedRun]] = defaultdict(list)
    for run in runs:
        for node in run.measured.nodes:
            # A run that is left out still shows what became of the node since one that counts.
            if node in by_node or run.state is not State.BEFORE_AGREEMENT:
                by_node[node].append(run)
    changes: dict[tuple[str, str, str, bool], dict[str, str]] = defaultdict(dict)
    # Most of a node's runs share their facts and cards, which are then looked at once.
    seen_in: dict[tuple[int, int], dict[str, _Seen]] = {}

    def seen_by(run: CountedRun) -> dict[str, _Seen]:
        if (same := (id(run.measured.facts), id(run.measured.cards))) not in seen_in:
            seen_in[same] = _seen_in(plan, run)
        return seen_in[same]

    for node, own in by_node.items():
        for name, wanted, found in _unlike(
            plan.system.tested, [r.measured.configuration.get(node, {}) for r in own]
        ):
            what = TESTED + name
            agreed = any(
                _covers(e, plan, node, what, wanted, found) for e in record.all(Equivalence)
            )
            changes[what, wanted, found, agreed][node] = own[0].id
            for run in () if agreed else own:
                run.lapsed.setdefault(node, describe(what, wanted, found))
        if len(own) == 1 and not own[0].measured.facts:
            continue
        if _is_steady(seen := [seen_by(run)[node] for run in own]):
            continue
        for key in dict.fromkeys(key for one in seen for key in one):
            values = [one.get(key, []) for one in seen]
            final = next(texts[-1] for texts in reversed(values) if texts)
            for place, before, after in _transitions(key[0], values):
                agreed = any(
                    _covers(e, plan, node, key[0], before, after) for e in record.all(Equivalence)
                )
                changes[key[0], before, after, agreed].setdefault(node, own[place].id)
                for run, texts in zip(own[: place + 1] if not agreed else (), values, strict=False):
                    is_current = texts and all(_is_same(key[0], text, final) for text in texts)
                    began_after = run is own[place] and len(set(texts)) == 1
                    if not is_current and not began_after:
                        run.lapsed.setdefault(node, describe(key[0], before, after))
    return [
        Change(
            what=what,
            before=old,
            after=new,
            equivalent=agreed,
            words=describe(what, old, new),
            first_runs=nodes,
        )
        for (what, old, new, agreed), nodes in changes.items()
    ]


def _unlike(
    tested: Mapping[str, str], seen: Sequence[Mapping[str, str]]
) -> Iterator[tuple[str, str, str]]:
    """Each trait in which a node, as its runs last showed it, is not as was tested."""
    for name, wanted in tested.items():
        found = next((one[name] for one in reversed(seen) if name in one), "not reported")
        if found != wanted:
            yield name, wanted, found


def _is_same(what: str, first: str, second: str) -> bool:
    return first == second if what == CARDS else same_version(first, second)


def _transitions(what: str, values: Sequence[Sequence[str]]) -> Iterator[tuple[int, str, str]]:
    latest = None
    for place, text in ((place, text) for place, texts in enumerate(values) for text in texts):
        if latest is not None and not _is_same(what, latest, text):
            if what == CARDS:
                old, new = set(latest.split()), set(text.split())
                yield (
                    place,
                    " ".join(sorted(old - new)) or "none",
                    " ".join(sorted(new - old)) or "none",
                )
            else:
                yield place, latest, text
            latest = text
        elif latest is None or len(text) > len(latest):
            latest = text


def _covers(entry: Equivalence, plan: Plan, node: str, *change: str) -> bool:
    nodes = {plan.host_names.spelt(name) for name in entry.nodes}
    return node in nodes and (entry.what, entry.before, entry.after) == change


def describe(what: str, before: str, after: str) -> str:
    if what.startswith(TESTED):
        return f"{what.removeprefix(TESTED)} was {before} when tested, and is {after} here"
    old, new = (name_some(text.split(), 2) if what == CARDS else text for text in (before, after))
    return f"{WATCHED[what]} changed from {old} to {new}"
