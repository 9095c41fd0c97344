"""Which links went down during a run. What was counted or logged before it is no fault."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from evidence.admission.admitted import AdmittedRun
from evidence.doubts import Doubt, Reason
from evidence.measuring.cabling.naming import NamedPorts, Row, rows_of
from evidence.measuring.cabling.ports import Port

KERNEL_EVENTS = "kernel.mlx5"
#: It prints no counter that is zero.
_TERSE_TOOL = "ibqueryerrors"


def note_counters(run: AdmittedRun, ports: NamedPorts, metric: str, rows: Iterable[Row]) -> None:
    counters: dict[tuple[object, str], list[Row]] = defaultdict(list)
    for row in rows:
        counters[ports.or_unnamed(row).end.key, row.output.format].append(row)
    read_before = {output.format for output in run.outputs if output.snapshot == "before"}
    for (key, tool), own in counters.items():
        own.sort(key=lambda row: row.moment)
        if tool == _TERSE_TOOL and tool in read_before and own[0].output.snapshot != "before":
            own.insert(0, own[0]._replace(value=0.0))
        elif len({row.moment for row in own}) < 2 and not own[0].output.snapshot:
            continue  # an inventory's count is of the time before the run
        _note_counter(ports.by_key[key], own)


def _note_counter(port: Port, rows: Sequence[Row]) -> None:
    counts = [(row.value, row) for row in rows if isinstance(row.value, float)]
    steps = [(later - earlier, row) for (earlier, _), (later, row) in pairwise(counts)]
    snapshots = {row.output.snapshot for _, row in counts}
    is_at_both_ends = not snapshots.isdisjoint(("after", None)) and snapshots != {"after"}
    if rises := [(rise, row) for rise, row in steps if rise > 0]:
        times = sum(rise for rise, _ in rises)
        port.flap = f"went down {'once' if times == 1 else f'{times:,.0f} times'} during the run"
        port.flap_source = rises[0][1].source
    elif any(rise < 0 for rise, _ in steps):
        what = "had its count of link failures reset during the run"
        port.doubt = Doubt(Reason.COUNTER_RESET, what, (), rows[-1].source)
    elif steps and is_at_both_ends and rows[-1].value is not None:
        port.is_watched = True
    elif not port.doubt:
        what = "has no count of link failures from each end of the run"
        remedy = "Add it in before/ and after/. A counter that is full must be cleared first"
        port.doubt = Doubt(Reason.TOO_FEW_SAMPLES, what, (), rows[-1].source, remedy)


def note_kernel_logs(run: AdmittedRun, ports: NamedPorts) -> None:
    events = run.events(KERNEL_EVENTS)
    logs = [one for one in run.outputs if KERNEL_EVENTS in one.watches | one.metrics]
    logged_before = {one.node for one in logs if one.snapshot == "before" and not one.objection}
    came_up = set()
    for row in rows_of(events) if events else ():
        if row.value not in ("link_up", "link_down"):
            continue
        port = ports.or_unnamed(row)
        if row.value == "link_up":
            came_up.add(port.end.key)
        elif row.is_timed or (row.output.snapshot and row.node in logged_before):
            if not port.flap:
                port.flap, port.flap_source = "went down during the run", row.source
        elif port.end.key in came_up and not port.doubt:
            # A boot reports every link down once. Only a later loss may be this run's.
            what = "went down at some time since the boot, which may lie in the run"
            remedy = "Add the log with its times, or from before and after the run"
            port.doubt = Doubt(Reason.ANOTHER_TIME, what, (), row.source, remedy)


def settle(ports: NamedPorts) -> None:
    """One sound counter is enough, and what a switch counted holds for the cable's other end."""
    for port in ports.by_key.values():
        if port.is_watched and port.doubt and port.doubt.reason is not Reason.COUNTER_RESET:
            port.doubt = None
        far = ports.by_key.get(port.far.key) if port.far else None
        if far and far.flap and not port.flap:
            port.flap, port.flap_source = far.flap, far.flap_source
