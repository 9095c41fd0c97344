"""A plan: the system, its stages, the requirements, and who owes which artifact."""

import re
from fnmatch import fnmatch
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evidence.documents.model import (
    AnySpelling,
    Document,
    Misplaced,
    Name,
    OneOrMore,
    Version,
    nearest,
)
from evidence.formats import FORMATS
from evidence.formats.patterns import LinePattern
from evidence.hosts import HostNames
from evidence.plan import burn_in, consistency
from evidence.plan.analyses import YIELDS, Analysis
from evidence.plan.certificate import CertificateTerms
from evidence.plan.fields import (
    Amount,
    Deadline,
    Duration,
    LowerCase,
    Moment,
    Nodes,
    NodeSet,
    WarmUp,
)
from evidence.plan.requirement import Requirement
from evidence.plan.retention import Retention
from evidence.plan.schedule import Schedule
from evidence.plan.system import GpuCount, System
from evidence.plan.tranches import Tranche, check_tranches
from evidence.units import Quantity


class Stage(Document):
    purpose: str = ""
    command: str = ""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    reruns: Annotated[int, Field(ge=0, le=10_000)] = 0
    warm_up: WarmUp | None = None
    duration: Duration | None = None
    #: Makes it a burn-in: one test of this length for each node, made of any number of runs.
    window: Duration | None = None
    #: Roughly how long a run lasts, where it has no `duration`. For planning; never judged.
    takes: Duration | None = None
    #: The pause before each further run. For whoever runs the plan; never judged.
    cool_down: Duration | None = None
    frozen: dict[Name, str] = {}
    substitutions: dict[Name, OneOrMore[str]] = {}
    ok_exit_codes: Annotated[
        OneOrMore[Annotated[int, Field(ge=-255, le=255)]], Field(min_length=1)
    ] = (0,)
    per: Annotated[Literal["gpu", "node_pair"], AnySpelling] | None = None
    #: The state in which its runs begin, for comparing them. `validity.` figures prove it.
    start: Annotated[Literal["cold", "hot"], AnySpelling] | None = None
    #: Its runs are made under a profiler, so they are kept but never judged.
    profiled: bool = False
    #: It interrupts or resets something, so the operator must approve it beforehand.
    disruptive: bool = False
    #: Its logs are judged for all that they hold, and need not cover the time of their run.
    whole_logs: bool = False
    #: It waits for all its nodes to be delivered, as one with an `each: run` requirement does.
    whole_cluster: bool = False
    #: How its nodes were chosen, if it does not take them all.
    sampling: str = ""
    nodes: NodeSet | None = None
    gpus_per_node: GpuCount | None = None
    #: Each node with those that it sends to, if not every pair is tested.
    pairs: dict[Name, NodeSet] = {}
    #: Where the fleet page shows its results. Left out, their metrics decide.
    layer: Annotated[Literal["component", "platform", "workload"], AnySpelling] | None = None

    @cached_property
    def planned_pairs(self) -> list[tuple[str, str]]:
        return [(src, dst) for src, own in self.pairs.items() for dst in own.names if src != dst]

    @property
    def least_length(self) -> Quantity | None:
        """Of a run or, in a burn-in, of all a node's runs together."""
        return self.window or self.duration

    def allowed(self, key: str) -> tuple[str, ...]:
        """The frozen value of a key, then its permitted substitutes."""
        return (self.frozen[key], *self.substitutions.get(key, ()))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in self.substitutions.keys() - self.frozen.keys():
            raise Misplaced(f"`{key}` has substitutions but is not frozen.", "substitutions")
        for key in (key for key in self.frozen if key.lower() == "image"):
            for image in self.allowed(key):
                if not re.search(r"(^|@)sha(256|512):[0-9a-f]+$", image):
                    raise Misplaced(
                        f"the image `{image}` has no digest, and a tag can point elsewhere "
                        "tomorrow. Write it as NAME@sha256:….",
                        "frozen",
                    )
        timed = self.warm_up is not None and self.warm_up.dimension == "time"
        if timed and self.warm_up and self.duration and self.warm_up.amount >= self.duration.amount:
            raise Misplaced("`duration` includes the warm-up, so it must be longer.", "duration")
        for key, fault in burn_in.faults_in_stage(self):
            raise Misplaced(fault, key)
        return self


class Artifact(Document):
    """Something that one party owes the other for a stage."""

    id: Name
    title: str = ""
    stage: Annotated[OneOrMore[Name], Field(min_length=1)]
    owner: Annotated[Literal["customer", "supplier"], AnySpelling]
    #: It is delivered by a file that is read as this format, or whose name fits `files`.
    format: Annotated[Name, LowerCase] | None = None
    files: Name | None = None
    due: Deadline | None = None
    #: When the other party may read it. At once, if left out.
    inspect_from: Moment | None = None
    #: The other party never reads it, unless its owner releases it.
    restricted: bool = False

    def names(self, path: str) -> bool:
        """Whether a file's path in its run, or its last part, fits `files`."""
        candidates = (path.lower(), path.lower().rpartition("/")[2])
        return (
            any(fnmatch(name, self.files.lower()) for name in candidates) if self.files else False
        )

    @model_validator(mode="after")
    def _recognisable(self) -> Self:
        if not self.format and not self.files:
            raise ValueError("say how to tell it: a `format`, or `files` such as `dmesg*`.")
        if self.format and self.format not in FORMATS:
            raise Misplaced(
                f"unknown format `{self.format}`.{nearest(self.format, FORMATS)}", "format"
            )
        if (self.inspect_from or self.restricted) and not self.files:
            raise ValueError("to be withheld it needs `files`, which tells it before it is read.")
        return self


class Pattern(Document):
    """Turns the lines of a workload's own log into observations."""

    metric: Annotated[Name, LowerCase]
    pattern: str
    unit: Name | None = None
    #: Each matching line is an event, to be counted.
    event: bool = False
    #: Names such as `train*.log`. No match in such a file is a count of 0.
    files: OneOrMore[Name] = ()
    stage: Annotated[OneOrMore[Name], Field(min_length=1)] = ("all",)

    def compiled(self) -> LinePattern:
        return LinePattern(self.pattern, self.metric, self.unit, self.event, self.files)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        self.compiled()
        return self


def _address(text: str) -> str:
    if not re.fullmatch(r"[^@\s]+@[^@\s]+", text):
        raise ValueError(f"`{text}` is not an e-mail address.")
    return text.lower()


Signatories = Annotated[OneOrMore[Annotated[Name, AfterValidator(_address)]], Field(max_length=20)]


class Signing(Document):
    """Who signs for each party: all of those named, or else any one of its signatories."""

    customer: Signatories = ()
    supplier: Signatories = ()
    keys: Annotated[Literal["optional", "required"], AnySpelling] = "optional"

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := set(self.customer) & set(self.supplier):
            raise ValueError(f"{min(both)} cannot sign for both parties.")
        return self


def _bare_stages(given: Any) -> Any:
    """`recovery:` with nothing after it is a stage with every default."""
    if not isinstance(given, dict):
        return given
    return {name: {} if stage is None else stage for name, stage in given.items()}


class Plan(Document):
    type: Literal["plan"] = "plan"
    version: Version = 1
    title: Name
    description: str = ""
    system: System
    #: The parts in which it is delivered and accepted, in their order.
    tranches: Annotated[tuple[Tranche, ...], Field(max_length=20)] = ()
    #: How long the system is there to be tested.
    time_box: Duration | None = None
    #: After which the portal removes the trial. Left out, it is kept for good.
    retention: Retention | None = None
    #: The conditions in which the system is tested, in words. Printed, never judged.
    room: dict[Name, str] = {}
    signing: Signing = Signing()
    certificate: CertificateTerms = CertificateTerms()
    stages: Annotated[dict[Name, Stage], BeforeValidator(_bare_stages), Field(min_length=1)]
    #: The stages' order, where keys cannot keep it, as in the sorted JSON that is signed.
    order: tuple[Name, ...] = ()
    requirements: tuple[Requirement, ...]
    artifacts: tuple[Artifact, ...] = ()
    analyses: tuple[Analysis, ...] = ()
    patterns: Annotated[tuple[Pattern, ...], Field(max_length=100)] = ()
    #: Tables of agreed values, each of which `relative_to` may name.
    references: dict[Name, Annotated[dict[Name, Amount], Field(min_length=1)]] = {}
    schedules: Annotated[tuple[Schedule, ...], Field(max_length=20)] = ()

    def stages_of(self, item: Requirement | Artifact | Pattern | Schedule) -> tuple[str, ...]:
        """The stages in which an item applies, with `all` spelt out."""
        if "all" not in item.stage:
            return tuple(dict.fromkeys(item.stage))
        is_judged = isinstance(item, Requirement)
        return tuple(name for name, own in self.stages.items() if not (is_judged and own.profiled))

    def requirements_in(self, stage: str) -> list[Requirement]:
        return [item for item in self.requirements if stage in self.stages_of(item)]

    def patterns_in(self, stage: str) -> list[LinePattern]:
        return [item.compiled() for item in self.patterns if stage in self.stages_of(item)]

    def analysis_of(self, metric: str, stage: str) -> Analysis | None:
        fitting = (
            one for one in self.analyses if one.stage == stage and metric in YIELDS[one.kind]
        )
        return next(fitting, None)

    def nodes_in(self, stage: str) -> Nodes:
        return self.stages[stage].nodes or self.system.nodes

    def gpus_in(self, stage: str) -> int:
        narrowed = self.stages[stage].gpus_per_node
        return self.system.gpus_per_node if narrowed is None else narrowed

    @property
    def has_workload(self) -> bool:
        asked = (
            r.is_attested or r.metric.startswith(("train.", "serve.")) for r in self.requirements
        )
        staged = (stage.disruptive or stage.substitutions for stage in self.stages.values())
        return bool(self.analyses or self.time_box or any(asked) or any(staged))

    @property
    def burn_ins(self) -> list[str]:
        """The stages that have a window."""
        return [name for name, stage in self.stages.items() if stage.window and not stage.profiled]

    def pair_count(self, stage: str) -> int:
        nodes = self.nodes_in(stage).count
        return len(self.stages[stage].planned_pairs) or nodes * (nodes - 1)

    @cached_property
    def host_names(self) -> HostNames:
        return HostNames(self.system.nodes.names)

    @cached_property
    def tranche_of(self) -> dict[str, str]:
        return {node: one.name for one in self.tranches for node in one.nodes.names}

    def as_written(self) -> dict[str, Any]:
        """The document for people to edit, whose stages stand in their order."""
        return {key: value for key, value in self.as_json().items() if key != "order"}

    def as_json(self) -> dict[str, Any]:
        """The document that the parties sign."""
        document = {"type": self.type, "version": self.version, **super().as_json()}
        document.pop("order", None)
        return document | ({"order": list(self.stages)} if len(self.stages) > 1 else {})

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        consistency.check_stages(self)
        self._put_stages_in_order()
        consistency.check_references(self)
        check_tranches(self)
        return self

    def _put_stages_in_order(self) -> None:
        for name in set(self.order) - self.stages.keys():
            raise Misplaced(f"unknown stage `{name}`.{nearest(name, self.stages)}", "order")
        for name in dict.fromkeys((*self.order, *self.stages)):
            self.stages[name] = self.stages.pop(name)
