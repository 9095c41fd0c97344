"""Whether a change to a plan lets something pass that did not before."""

from enum import StrEnum
from fractions import Fraction

from evidence.metrics.values import is_listed
from evidence.metrics.versions import compare_versions
from evidence.plan.cells import BOUNDS
from evidence.plan.changes import WORDING
from evidence.plan.criteria import Criteria
from evidence.plan.fields import Nodes
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.tranches import compares_nodes
from evidence.units import Quantity

Place = tuple[str, ...]


class Effect(StrEnum):
    #: It is stricter, or no verdict depends on it.
    NONE = ""
    LOOSENED = "Loosened"
    #: It is neither stricter nor looser, so it too may let a machine pass that failed.
    DIFFERENT = "Judged differently"


def effect_of(place: Place, old: Plan, new: Plan) -> Effect:
    """`place` is the way to a value that differs, with list items named by their IDs."""
    match place:
        case ("requirements", name, *keys):
            before, after = ({one.id: one for one in p.requirements}.get(name) for p in (old, new))
            if before is None or before.informational:
                return Effect.NONE
            if after is None or keys == ["informational"]:
                return _if(after is None or after.informational)
            if keys == ["stage"]:
                return _if(not set(old.stages_of(before)) <= set(new.stages_of(after)))
            return _of_requirement(keys, before, after)
        case ("stages", name):
            return _if(name not in new.stages and bool(old.requirements_in(name)))
        case ("stages", name, key, *_):
            return _of_stage(key, name, old, new)
        case ("system", "nodes"):
            return _if(_has_fewer(old.system.nodes, new.system.nodes))
        case ("system", "gpus_per_node"):
            return _if(new.system.gpus_per_node < old.system.gpus_per_node)
        case ("system", "slots" | "cables" | "partitions" | "tested", *_):
            return Effect.DIFFERENT
        case ("analyses" | "patterns" | "references", _, *_):
            return Effect.DIFFERENT
        case ("artifacts" | "schedules" as section, name):
            return _if(all(one.id != name for one in getattr(new, section)))
        case ("tranches", _, "payment_milestone"):
            return Effect.NONE
        case ("tranches", *_):
            return Effect.DIFFERENT
        case ("signing", "keys"):
            return _if((old.signing.keys, new.signing.keys) == ("required", "optional"))
        case ("signing", party):
            return _if(not set(getattr(old.signing, party)) <= set(getattr(new.signing, party)))
    return Effect.NONE


def effect_of_a_move(plan: Plan) -> Effect:
    """A node that changes tranche is judged as before, unless it is held against the others."""
    is_compared = any(
        rule.relative_to == "peers" or rule.across or compares_nodes(rule)
        for rule in plan.requirements
        if not rule.informational
    )
    return Effect.DIFFERENT if is_compared else Effect.NONE


def _if(is_looser: bool) -> Effect:
    return Effect.LOOSENED if is_looser else Effect.NONE


def _has_fewer(old: Nodes, new: Nodes) -> bool:
    return new.count < old.count or bool(new.names and set(old.names) - set(new.names))


def _amount(quantity: Quantity | None) -> Fraction:
    return quantity.amount if quantity else Fraction(0)


def _of_stage(key: str, name: str, old: Plan, new: Plan) -> Effect:
    before, after = old.stages[name], new.stages[name]
    warm_ups = {one.warm_up.dimension for one in (before, after) if one.warm_up}
    if key == "warm_up" and len(warm_ups) > 1:
        return Effect.DIFFERENT
    if key in ("frozen", "substitutions"):
        if before.frozen.keys() - after.frozen.keys():
            return Effect.LOOSENED
        if all(set(after.allowed(one)) <= set(before.allowed(one)) for one in before.frozen):
            return Effect.NONE
        return Effect.DIFFERENT if key == "frozen" else Effect.LOOSENED
    if key == "window":
        if before.window and after.window:
            return _if(after.window.amount < before.window.amount)
        # With one, a run that broke off no longer holds the stage up.
        return Effect.LOOSENED if before.window else Effect.DIFFERENT
    if key == "pairs":
        dropped = set(before.planned_pairs) - set(after.planned_pairs)
        return _if(bool(after.pairs) and (not before.pairs or bool(dropped)))
    is_looser = {
        "repeats": after.repeats < before.repeats,
        "reruns": after.reruns > before.reruns,
        "duration": _amount(after.duration) < _amount(before.duration),
        "warm_up": _amount(after.warm_up) > _amount(before.warm_up),
        "ok_exit_codes": not set(after.ok_exit_codes) <= set(before.ok_exit_codes),
        "nodes": _has_fewer(old.nodes_in(name), new.nodes_in(name)),
        "gpus_per_node": new.gpus_in(name) < old.gpus_in(name),
        "profiled": after.profiled and not before.profiled,
        "whole_logs": before.whole_logs and not after.whole_logs,
        "disruptive": False,
    }
    if key in is_looser:
        return _if(is_looser[key])
    return Effect.NONE if key in WORDING else Effect.DIFFERENT


def _of_requirement(keys: list[str], old: Requirement, new: Requirement) -> Effect:
    key = keys[0]
    if key in WORDING or key == "source":
        return Effect.NONE
    if key == "warn":
        before, after = old.warn or Criteria(), new.warn or Criteria()
        return _of_criteria(keys[1], before, after) if keys[1:] else _if(new.warn is None)
    if key in Criteria.fields_by_key():
        return _of_criteria(key, old, new)
    if key == "except":
        return _if(_leaves_out_more(old, new))
    if key == "substitute":
        return _if(new.substitute is not None)
    if key == "max_gap" and old.max_gap:
        return _if(not new.max_gap or new.max_gap.amount > old.max_gap.amount)
    return Effect.DIFFERENT


def _leaves_out_more(old: Requirement, new: Requirement) -> bool:
    """A reading is left out if it fits all the labels, so fewer labels leave out more."""
    if not (old.excepted and new.excepted):
        return bool(new.excepted)
    return any(
        label not in new.excepted or not set(new.excepted[label]) <= set(values)
        for label, values in old.excepted.items()
    )


def _of_criteria(key: str, old: Criteria, new: Criteria) -> Effect:
    before, after = getattr(old, key), getattr(new, key)
    if key == "equals" and before and after:
        return Effect.DIFFERENT
    if key in BOUNDS and (key in old.bounds or key in new.bounds):
        return _of_bound(key, old, new)
    if key in ("equals", "one_of"):
        was, now = (one.one_of or tuple(filter(None, [one.equals])) for one in (old, new))
        if not before:
            return _if(bool(was) and not all(is_listed(entry, was) for entry in now))
        is_kept = now and all(
            is_listed(entry, [before] if key == "equals" else was) for entry in now
        )
        return _if(not is_kept)
    if not (before and after):
        return _if(bool(before))
    if key == "none_of":
        return _if(not set(before) <= set(after))
    if key == "spread" and before.between == after.between:
        return _if(after.at_most.amount > before.at_most.amount)
    if key.startswith("version") and (order := compare_versions(after, before)) is not None:
        return _if(order == (-1 if key == "version_at_least" else 1))
    return Effect.DIFFERENT


def _of_bound(key: str, old: Criteria, new: Criteria) -> Effect:
    bounds = [*old.bounds.values(), *new.bounds.values()]
    if len({bound.dimension for bound in bounds if bound.amount}) > 1:
        return Effect.DIFFERENT
    for inclusive, exclusive, sign in (("at_least", "above", 1), ("at_most", "below", -1)):
        side = (inclusive, exclusive, "equals")
        was, now = (
            [(sign * one.bounds[k].amount, k == exclusive) for k in side if k in one.bounds]
            for one in (old, new)
        )
        if key in side and was and (not now or max(now) < max(was)):
            return Effect.LOOSENED
    return Effect.NONE
