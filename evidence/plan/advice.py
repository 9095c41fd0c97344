"""What is allowed in a plan, but unwise."""

import math
import re
from collections.abc import Collection, Iterator

from evidence.hosts import name_some
from evidence.plan.burn_in import bounds_the_time
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.obstacles import known_metrics, misspelt_metrics, unfit_bounds
from evidence.plan.rounds import runs_of_a_node
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title, stage_title
from evidence.units import elapsed

_RATE = re.compile(
    r"^(?!p2p|copy|nvbandwidth|rdma|stream|mpi).*(?<!error_)(rate|throughput|bandwidth|bw|iops)$"
)
#: rocblas-bench checks no result, but these tests check the same cards' arithmetic.
_CHECKS_OF_ARITHMETIC = ("burn.status", "rvs.status")
_SIGNS_OF_LOAD = (
    *("validity.concurrent_load", "gpu.utilization", "gpu.power"),
    *("burn.rate", "gemm.rate", "train.throughput"),
)
_CORRECTNESS = re.compile(r"status|wrong|error|fail|loss|residual|correct(?!ed)|hash|nan_|accuracy")


def advice(plan: Plan, read: Collection[str] = ()) -> list[str]:
    """Things that are allowed but look like slips. `read` are metrics that runs have reported."""
    return [*misspelt_metrics(plan, read), *_overrun(plan)]


def before_signing(plan: Plan, read: Collection[str] = ()) -> list[str]:
    slips = [
        *unfit_bounds(plan),
        *advice(plan, read),
        *_own_metrics(plan, read),
        *_in_no_rack(plan),
    ]
    return [*slips, *cautions(plan)]


def _in_no_rack(plan: Plan) -> Iterator[str]:
    system = plan.system
    if system.racks and (left := [n for n in system.nodes.names if n not in system.rack_of]):
        yield f"The plan has racks, but none holds {name_some(left)}. Add each server to its rack."


def _own_metrics(plan: Plan, read: Collection[str]) -> Iterator[str]:
    if own := sorted({rule.metric for rule in plan.requirements} - known_metrics(plan) - {*read}):
        yield (
            f"No tool's output gives {name_some([f'“{name}”' for name in own])}. Only a table "
            "with that metric, or a line pattern in the plan, can supply it."
        )


def least_time(plan: Plan) -> float:
    """In seconds, with like nodes side by side and the stages one after another."""
    return sum(
        runs_of_a_node(plan, name)
        * sum(float(one.amount) for one in (stage.least_length, stage.cool_down) if one)
        for name, stage in plan.stages.items()
    )


def expected_time(plan: Plan) -> str:
    """To the next quarter of an hour. Empty if a stage does not say how long it takes."""
    seconds = least_time(plan)
    for name, stage in plan.stages.items():
        if not stage.least_length:
            if not stage.takes:
                return ""
            seconds += runs_of_a_node(plan, name) * float(stage.takes.amount)
    return elapsed(900 * math.ceil(seconds / 900))


def _overrun(plan: Plan) -> Iterator[str]:
    if plan.time_box and (needed := least_time(plan)) > plan.time_box.amount:
        yield (
            f"The stages need at least {needed / 3600:.3g} h without any rerun, which does not fit "
            f"the time box of {plan.time_box}."
        )


def cautions(plan: Plan) -> Iterator[str]:
    """What a careful buyer would question before signing."""
    gates = [item for item in plan.requirements if not item.informational]
    for name, stage in plan.stages.items():
        title = stage_title(name)
        own = [item for item in gates if name in plan.stages_of(item)]
        rates = [item for item in own if _RATE.search(item.metric) and item.metric[:4] != "gpu."]
        ids = name_some([item.id for item in rates])
        if rates and (tested := plan.nodes_in(name).count) < plan.system.nodes.count:
            yield (
                f"Stage {title} tests performance on only {tested} of {plan.system.nodes.count} "
                "nodes. A riser or a cable can make each node different."
            )
        if any(item.metric in _CHECKS_OF_ARITHMETIC for item in gates):
            rates = [item for item in rates if item.metric != "gemm.rate"]
        if rates and not any(_CORRECTNESS.search(item.metric) for item in own):
            yield (
                f"Stage {title} demands a speed ({ids}), but nothing checks that its results "
                "are right."
            )
        paired = {node for pair in stage.planned_pairs for node in pair}
        left_out = [node for node in plan.nodes_in(name).names if node not in paired]
        if paired and left_out:
            yield f"Stage {title} has no pair with {name_some(left_out)}, so it does not test them."
        if stage.window and not bounds_the_time(plan, name):
            yield (
                f"Stage {title} is a burn-in, but nothing limits how long a node may be down. "
                f"Add a requirement on “{metric_title('burn_in.availability')}”."
            )
        if stage.window and all(item.metric not in _SIGNS_OF_LOAD for item in own):
            yield (
                f"Stage {title} is a burn-in, and an idle node is available too. Add a requirement "
                f"on “{metric_title('validity.concurrent_load')}”."
            )
        if stage.profiled and own:
            gated = name_some([item.id for item in own])
            yield (
                f"Stage {title} is profiled, so its runs are never judged, and {gated} cannot pass."
            )
    for one in (one for one in plan.analyses if one.kind == "mfu"):
        if not (one.precision and one.peak_source) or "spars" in one.peak_source.lower().replace(
            "without spars", ""
        ):
            yield (
                f"“{metric_title('train.mfu')}” in stage {stage_title(one.stage)} needs the cards' "
                "dense peak, with its precision and where it comes from. Data sheets often give "
                "the peak with sparsity, which is double."
            )
    scheduled = dict.fromkeys(name for one in plan.schedules for name in plan.stages_of(one))
    for name in scheduled:
        stage = plan.stages[name]
        pinned = {key.rpartition(".")[2] for key in stage.frozen}
        if stage.duration and "image" not in pinned and not {"sha256", "revision"} <= pinned:
            yield (
                f"Stage {stage_title(name)} recurs, but its benchmark is not pinned. Freeze the "
                "program's checksum and revision (as PROGRAM.sha256 and PROGRAM.revision), so that "
                "a new build is not taken for a change in the hardware."
            )
    for given, noun, metric in (
        (plan.system.slots, "slot map", "validity.slot_matches"),
        (plan.system.cables, "cable list", CABLE_STATUS),
    ):
        if given and all(item.metric != metric for item in gates):
            yield (
                f"The {noun} is shown but not judged. To judge it, add a requirement on "
                f"“{metric_title(metric)}”."
            )
