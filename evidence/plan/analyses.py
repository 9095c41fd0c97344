"""Figures that a plan derives from a workload's own results."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evidence.documents.model import AnySpelling, Document, Misplaced, Name
from evidence.plan.fields import Amount, LowerCase, WarmUp
from evidence.units import Quantity

_RESULTS = {
    "million_tokens": "million tokens",
    "step": "step",
    "sample": "sample",
    "request": "request",
}
#: Each kind's figures, with their names for people.
YIELDS: dict[str, dict[str, str]] = {
    "throughput": {
        "throughput.median_window": "Throughput in the median window",
        "throughput.lowest_window": "Throughput in the slowest window",
        "throughput.window_spread": "Spread between windows",
        "throughput.loader_share": "Share of a step spent waiting for data",
        "throughput.collective_share": "Share of a step spent in collectives",
    },
    "correctness": {"correctness.loss_deviation": "Largest deviation from the reference loss"},
    "recovery": {
        "recovery.time": "Time from an interruption to useful progress",
        "recovery.mismatches": "Parts of the state that did not come back",
        "recovery.loss_change": "Change of the loss on resuming",
        "recovery.lost_steps": "Steps lost",
    },
    "mfu": {"train.mfu": "Model FLOPs utilisation"},
    "scaling": {
        "scaling.efficiency": "Scaling efficiency",
        "scaling.speedup": "Speed-up",
        "scaling.communication_share": "Share of a step spent communicating",
    },
    "inference": {
        "inference.throughput_at_target": "Throughput at the target latency",
        "inference.tail_growth": "Growth of the tail with concurrency",
    },
    "first_result": {
        "start.total": "Time to the first result",
        "start.provisioning": "Time to provision",
        "start.image": "Time to set up the image",
        "start.workload": "Time to start the workload",
        "start.cold": "Cold start of the server",
    },
    "sustained": {
        "sustained.throughput_trend": "Change of throughput",
        "sustained.memory_growth": "Growth of memory",
        "sustained.throttled": "Time throttled",
        "sustained.failures": "Failures",
        "sustained.storage_drift": "Drift of storage",
        "sustained.network_drift": "Drift of the network",
    },
    "cost": {
        f"cost.{terms}per_{result}": f"Cost per {words}, {name}"
        for terms, name in (("", "on demand"), ("committed_", "committed"))
        for result, words in _RESULTS.items()
    },
    "interference": {
        "interference.slowdown": "Slowdown of a step",
        "interference.variance_ratio": "Variance of a step, against the clean one",
        "interference.added_time": "Time added to a night",
        "interference.wall_clock": "Length of a night",
        "interference.gpu_hours": "GPU-hours lost by sharing",
        "interference.pool_gpu_hours": "GPU-hours of a separate pool",
        "interference.window_gpu_hours": "GPU-hours of a separate window",
        "interference.concurrency_cap": "Concurrency cap",
    },
}
#: What a study of interference compares between clean and noisy nights.
SIGNALS = {
    "host": (
        *("host.memory_pressure", "host.cpu_utilization", "host.cpu_iowait"),
        *("checkpoint.pause", "host.disk_read", "host.retransmits", "host.network_rx"),
    ),
    "device": (
        "gpu.memory_used",
        "gpu.utilization",
        "gpu.power",
        "gpu.sm_clock",
        "gpu.temperature",
    ),
}
#: A study's decision holds only for this shape of the workload.
SHAPE = ("model_size", "sequence", "batch", "suite_size")
PRICES = (
    *("per_gpu_hour", "committed_per_gpu_hour", "storage_per_month", "egress_per_gb"),
    "other_per_hour",
)
_REQUIRED = {
    "throughput": ("window",),
    "correctness": ("against",),
    "mfu": ("peak_per_gpu",),
    "scaling": ("base",),
    "cost": ("currency", "per_gpu_hour"),
    "interference": ("clean", "steps_per_night"),
}
_TIMES = ("checkpoint", "contention", "target", "suite_time", "eval_window", "pause", "reload")
_DIMENSIONS = {
    **dict.fromkeys(_TIMES, "time"),
    **{"peak_per_gpu": "flop/s", "margin": "percent", "eval_memory": "data"},
}
_POSITIVE = ("parameters", "flops_per_token", "peak_per_gpu", "window", "eval_window", "suite_time")
Kind = Literal[
    "throughput", "correctness", "recovery", "mfu", "scaling", "inference", "first_result",
    "sustained", "cost", "interference",
]  # fmt: skip


class Analysis(Document):
    KEYS: ClassVar[dict[str, tuple[str, ...]]] = {
        "throughput": ("window",),
        "correctness": ("against",),
        "recovery": (),
        "mfu": ("parameters", "flops_per_token", "peak_per_gpu", "precision", "peak_source"),
        "scaling": ("base", "mode"),
        "inference": ("latency", "percentile", "target"),
        "first_result": (),
        "sustained": ("storage_metric", "network_metric"),
        "cost": ("currency", *PRICES, "egress_gb_per_hour"),
        "interference": (
            *("clean", "steps_per_night", "checkpoint", "contention", "margin", "suite_time"),
            *("eval_window", "eval_memory", "eval_jobs", "pool_gpus", "pause", "reload"),
        ),
    }

    kind: Annotated[Kind, AnySpelling]
    stage: Name
    window: WarmUp | None = None
    #: A stage, or a reference table of the loss by step.
    against: Name | None = None
    parameters: Amount | None = None
    flops_per_token: Amount | None = None
    peak_per_gpu: Amount | None = None
    precision: Name | None = None
    peak_source: Name | None = None
    base: Name | None = None
    mode: Annotated[Literal["strong", "weak"], AnySpelling] | None = None
    latency: Annotated[Literal["e2e", "ttft", "tpot", "itl"], AnySpelling] | None = None
    percentile: Amount | None = None
    target: Amount | None = None
    storage_metric: Annotated[Name, LowerCase] = "checkpoint.pause"
    network_metric: Annotated[Name, LowerCase] = "train.collective_time"
    currency: Name | None = None
    per_gpu_hour: Amount | None = None
    committed_per_gpu_hour: Amount | None = None
    storage_per_month: Amount | None = None
    egress_per_gb: Amount | None = None
    egress_gb_per_hour: Amount | None = None
    other_per_hour: Amount | None = None
    clean: Name | None = None
    steps_per_night: Annotated[int, Field(ge=1, le=10**9)] | None = None
    checkpoint: Amount | None = None
    contention: Amount | None = None
    #: The slowdown that the team itself will bear.
    margin: Amount | None = None
    suite_time: Amount | None = None
    eval_window: Amount | None = None
    eval_memory: Amount | None = None
    #: The names of evaluation jobs in the scheduler's accounting.
    eval_jobs: Name = "*eval*"
    pool_gpus: Amount | None = None
    pause: Amount | None = None
    reload: Amount | None = None

    @property
    def reference(self) -> str | None:
        """What it is held against."""
        return self.base or self.clean or self.against

    @property
    def rank(self) -> str:
        return f"{float(self.percentile.amount):g}" if self.percentile else "99"

    @property
    def drifting(self) -> dict[str, str]:
        return {"storage_drift": self.storage_metric, "network_drift": self.network_metric}

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for key in sorted(self.model_fields_set - {"kind", "stage", *self.KEYS[self.kind]}):
            raise Misplaced(f"`{key}` does not belong to an analysis of {self.kind}.", key)
        for key in (key for key in _REQUIRED.get(self.kind, ()) if getattr(self, key) is None):
            raise ValueError(f"`{key}` has no value. Fill it in.")
        if self.kind == "mfu" and (self.parameters is None) == (self.flops_per_token is None):
            raise ValueError("give either `parameters` or `flops_per_token`.")
        if (self.egress_per_gb is None) != (self.egress_gb_per_hour is None):
            raise ValueError("give both `egress_per_gb` and `egress_gb_per_hour`, or neither.")
        if self.percentile and not 0 < self.percentile.amount < 100:
            raise Misplaced("`percentile` lies between 0 and 100.", "percentile")
        for key in self.KEYS[self.kind]:
            if isinstance(given := getattr(self, key), Quantity):
                self._check_amount(key, given)
        return self

    def _check_amount(self, key: str, given: Quantity) -> None:
        dimension = given.dimension if key == "window" else _DIMENSIONS.get(key, "")
        is_priced = given.unit and given.unit == self.currency
        if given.amount and given.dimension != dimension and not is_priced:
            words = f"in a unit of {dimension}" if dimension else "a plain number"
            raise Misplaced(f"`{key}` must be {words}.", key)
        if given.amount < 0 or (key in _POSITIVE and not given.amount):
            raise Misplaced(f"`{key}` must be above 0.", key)
