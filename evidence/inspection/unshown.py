"""What a delivery's files do not show at all, and what could not be compared."""

from collections.abc import Iterator

from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.inspection.examining import Examination
from evidence.inspection.hardware import Hardware
from evidence.inspection.planning import compares, is_most
from evidence.inspection.stages import CLUSTER
from evidence.inspection.survey import COLLECTIVE

#: What an acceptance would want to see, and the metrics of which any shows it.
_WANTED = {
    "the kernel log": ("kernel.xid",),
    "the cards' memory errors": ("ecc.uncorrected",),
    "a test under full load": ("burn.status", "rvs.status", "agfhc.status", "hpl.status"),
    "the maker's diagnostics": ("diag.status", "rvs.status", "agfhc.status"),
    "the links between the cards": (
        *("nvlink.active", "xgmi.active", "topology.path", "nccl.busbw", "p2p.bandwidth"),
    ),
    "the network ports": ("ib.state", "nic.link_up"),
    "the network's speed": ("rdma.bandwidth", "net.bandwidth", "mpi.bandwidth"),
    "the memory modules": ("memory.module_size", "memory.total"),
    "the disks' health": ("disk.status", "disk.media_errors"),
    "the power supplies and fans": ("sensor.status", "psu.health", "sel.event"),
}
_RATES = (("burn", "burn.rate", "burn"), (COLLECTIVE, "nccl.busbw", "exchange of data"))
#: Measurements that are read, but that only a plan can say how to judge.
_UNJUDGED = {
    "superbench.value": "SuperBench",
    "reframe.value": "ReFrame",
    "mpi.bandwidth": "MPI benchmarks",
    "serve.throughput": "serving tests",
}


def not_shown(examination: Examination) -> Iterator[str]:
    reported = {
        node: {metric for own in examination.survey(node).reported.values() for metric in own}
        for node in examination.hardware_of
    }
    if not reported:
        return
    having = {
        words: [node for node, own in reported.items() if not own.isdisjoint(metrics)]
        for words, metrics in _WANTED.items()
    }
    if absent := [words for words, nodes in having.items() if not nodes]:
        yield f"No file shows {_or(absent)}."
    for words, nodes in having.items():
        if nodes and not is_most(len(nodes), len(reported)):
            yield f"Only the files of {name_some(nodes, 4)} show {words}."
    metrics = set().union(*reported.values())
    if unjudged := [words for metric, words in _UNJUDGED.items() if metric in metrics]:
        yield f"The figures of {name_some(unjudged)} are not judged without a plan."
    if CLUSTER in examination.plan.stages:
        yield "The speed of tests across several servers is not judged without a plan."
    for group in examination.groups:
        yield from _uncompared(examination, group)


def _uncompared(examination: Examination, hardware: Hardware) -> Iterator[str]:
    nodes = list(hardware.surveys)
    if len(nodes) == 1:
        yield (
            f"{nodes[0]} has no peer, so its speed, firmware and count of parts were not compared "
            "with another server's."
        )
        return
    if len(nodes) == 2:
        yield (
            f"{name_some(nodes)} could be compared only with each other, so a weakness that both "
            "share may not show."
        )
    compared: dict[str, set[str]] = {}
    for chosen, rule, result in examination.results():
        if chosen.check.chart and compares(chosen.requirement):
            alone = {
                n for d in result.missing if d.reason is Reason.TOO_FEW_SAMPLES for n in d.nodes
            }
            compared.setdefault(rule.metric, set()).update(chosen.nodes - alone)
    for stage, metric, words in _RATES:
        ran = (n for n, one in hardware.surveys.items() if metric in one.reported.get(stage, ()))
        if left := [node for node in ran if node not in compared.get(metric, ())]:
            yield (
                f"The speed of the {words} on {name_some(left, 4)} was not compared: too few "
                "servers ran it in the same way, or it was too brief or too small."
            )


def _or(names: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
