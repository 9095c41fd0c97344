"""A plan: the system, its stages, the requirements, and who owes which artifact."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evidence.documents.model import AnySpelling, Document, Misplaced, Name, OneOrMore, nearest
from evidence.formats import FORMATS
from evidence.formats.patterns import LinePattern
from evidence.hosts import HostNames
from evidence.plan.analyses import YIELDS, Analysis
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

GpuCount = Annotated[int, Field(ge=0, le=1024)]
_RESERVED_STAGE_NAMES = ("all", "peers", "baseline")
#: They need another stage. A table may report any other figure itself.
_ONLY_DERIVED = {*YIELDS["scaling"], *YIELDS["interference"]}


def _first_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this Rackproof reads version 1, not {version}. Upgrade Rackproof.")
    return version


def _bus_address(text: str) -> str:
    if not re.fullmatch(r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", text.lower()):
        raise ValueError(f"`{text}` is not a bus address, such as 0000:18:00.0.")
    return text


Version = Annotated[int, AfterValidator(_first_version)]


class Slot(Document):
    """The card that is planned at one bus address."""

    node: Name
    bus_id: Annotated[Name, AfterValidator(_bus_address)]
    uuid: Name | None = None
    serial: Name | None = None


class System(Document):
    nodes: NodeSet
    gpus_per_node: GpuCount
    description: str = ""
    #: What belongs to the system under test, and the maker's cooling requirements.
    boundary: str = ""
    cooling: str = ""
    slots: tuple[Slot, ...] = ()
    #: Sets of like hardware. A node's peers are those of its own.
    partitions: dict[Name, NodeSet] = {}
    racks: dict[Name, NodeSet] = {}
    #: The configuration of an earlier trial. A node that differs needs an equivalence decision.
    tested: dict[Name, str] = {}

    @cached_property
    def partition_of(self) -> dict[str, str]:
        return {node: name for name, own in self.partitions.items() for node in own.names}

    @cached_property
    def rack_of(self) -> dict[str, str]:
        return {node: name for name, own in self.racks.items() for node in own.names}

    def partition_with(self, nodes: Iterable[str]) -> str:
        """A pair that joins two partitions has only such pairs for peers."""
        return " and ".join(sorted({self.partition_of.get(node, "") for node in nodes}))

    @model_validator(mode="after")
    def _groups_hold(self) -> Self:
        for key in ("partitions", "racks"):
            free = set(self.nodes.names)
            for name, own in getattr(self, key).items():
                if not own.names or (odd := set(own.names) - free):
                    what = f"`{min(odd)}` is in two, or not" if own.names else "name its nodes,"
                    raise Misplaced(f"{key} › {name}: {what} among the system's nodes.", key, name)
                free -= set(own.names)
        return self


class Stage(Document):
    purpose: str = ""
    command: str = ""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    reruns: Annotated[int, Field(ge=0, le=10_000)] = 0
    warm_up: WarmUp | None = None
    duration: Duration | None = None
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
    stage: Annotated[OneOrMore[Name], Field(min_length=1)] = ("all",)

    def compiled(self) -> LinePattern:
        return LinePattern(self.pattern, self.metric, self.unit)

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
    #: How long the system is there to be tested.
    time_box: Duration | None = None
    #: After which the portal removes the trial. Left out, it is kept for good.
    retention: Retention | None = None
    #: The conditions in which the system is tested, in words. Printed, never judged.
    room: dict[Name, str] = {}
    signing: Signing = Signing()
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

    def pair_count(self, stage: str) -> int:
        nodes = self.nodes_in(stage).count
        return len(self.stages[stage].planned_pairs) or nodes * (nodes - 1)

    @cached_property
    def host_names(self) -> HostNames:
        return HostNames(self.system.nodes.names)

    def as_json(self) -> dict[str, Any]:
        """The document that the parties sign."""
        document = {"type": self.type, "version": self.version, **super().as_json()}
        document.pop("order", None)
        return document | ({"order": list(self.stages)} if len(self.stages) > 1 else {})

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        self._check_stages()
        self._put_stages_in_order()
        self._check_analyses()
        for section in ("requirements", "artifacts", "patterns", "schedules"):
            for index, item in enumerate(getattr(self, section)):
                for stage in set(self.stages_of(item)) - self.stages.keys():
                    name = getattr(item, "id", None) or item.metric
                    message = f"{name}: unknown stage `{stage}`.{nearest(stage, self.stages)}"
                    raise Misplaced(message, section, index, "stage")
        for section in ("requirements", "artifacts", "schedules"):
            seen: Counter[str] = Counter()
            for index, item in enumerate(getattr(self, section)):
                seen[item.id.lower()] += 1
                if seen[item.id.lower()] > 1:
                    raise Misplaced(f"the id `{item.id}` is used twice.", section, index, "id")
        for index, requirement in enumerate(self.requirements):
            if fault := self._fault_in(requirement):
                raise Misplaced(f"{requirement.id}: {fault}", "requirements", index)
        if all(requirement.informational for requirement in self.requirements):
            raise Misplaced(
                "the plan has no mandatory requirement, so nothing could fail.", "requirements"
            )
        for index, schedule in enumerate(self.schedules):
            if fault := self._fault_in_round(self.stages_of(schedule)):
                raise Misplaced(f"{schedule.id}: {fault}", "schedules", index)
        for name in self.references.keys() & {*self.stages, *_RESERVED_STAGE_NAMES}:
            raise Misplaced(f"`{name}` already means something else.", "references", name)
        return self

    def _fault_in_round(self, stages: tuple[str, ...]) -> str | None:
        own = [item for stage in stages for item in self.requirements_in(stage)]
        needed = {item.relative_to for item in own}
        needed |= {one.reference for one in self.analyses if one.stage in stages}
        for name in (name for name in self.stages if name in needed and name not in stages):
            return f"its results are held against stage `{name}`, so it must run that too."
        if all(item.informational for item in own):
            return "its stages have no mandatory requirement, so nothing could fail."
        return None

    def _check_analyses(self) -> None:
        for index, one in enumerate(self.analyses):
            table = self.references.get(one.against or "", {})
            if not all(step.isascii() and step.isdecimal() for step in table):
                raise Misplaced(
                    f"`{one.against}` must give a loss for each step.", "analyses", index
                )
            frozen = self.stages.get(one.stage, Stage()).frozen.get("precision")
            if one.precision and frozen and one.precision.lower() != frozen.lower():
                words = f"its peak is for {one.precision}, but the stage runs in {frozen}."
                raise Misplaced(words, "analyses", index, "precision")
            named = (one.stage, None if table else one.reference)
            for stage in (s for s in named if s and s not in self.stages):
                raise Misplaced(
                    f"unknown stage `{stage}`.{nearest(stage, self.stages)}", "analyses", index
                )
            if one.reference == one.stage:
                raise Misplaced(
                    f"stage `{one.stage}` cannot be its own reference.", "analyses", index
                )
            if self.analysis_of(next(iter(YIELDS[one.kind])), one.stage) is not one:
                raise Misplaced(
                    f"stage `{one.stage}` has two analyses of {one.kind}.", "analyses", index
                )

    def _put_stages_in_order(self) -> None:
        for name in set(self.order) - self.stages.keys():
            raise Misplaced(f"unknown stage `{name}`.{nearest(name, self.stages)}", "order")
        for name in dict.fromkeys((*self.order, *self.stages)):
            self.stages[name] = self.stages.pop(name)

    def _check_stages(self) -> None:
        system = self.system
        for name, stage in self.stages.items():
            nodes = self.nodes_in(name)
            strangers = set(nodes.names) - set(system.nodes.names) if system.nodes.names else set()
            if name in _RESERVED_STAGE_NAMES:
                raise Misplaced(f"a stage cannot be called `{name}`.", "stages", name)
            if strangers or nodes.count > system.nodes.count:
                raise Misplaced(f"stage `{name}` has nodes that the system lacks.", "stages", name)
            ends = {*stage.pairs, *(dst for _, dst in stage.planned_pairs)}
            if ends - set(nodes.names) or not all(own.names for own in stage.pairs.values()):
                raise Misplaced("`pairs` must name nodes of the stage.", "stages", name, "pairs")
            if (stage.gpus_per_node or 0) > system.gpus_per_node:
                raise Misplaced(f"stage `{name}` has more GPUs than the system.", "stages", name)

    def _fault_in(self, requirement: Requirement) -> str | None:
        reference, stages = requirement.relative_to, self.stages_of(requirement)
        references = ("peers", "baseline", *self.stages, *self.references)
        if reference and reference not in references:
            return f"unknown stage `{reference}` in `relative_to`." + nearest(reference, references)
        if reference in stages:
            return f"stage `{reference}` cannot be its own reference."
        artifacts = [artifact.id for artifact in self.artifacts]
        if (artifact := requirement.artifact) and artifact not in artifacts:
            return f"unknown artifact `{artifact}`.{nearest(artifact, artifacts)}"
        if not stages and not requirement.is_attested:
            return "every stage is profiled, so there is none to judge it in."
        # With no subjects at all, "every subject passes" would hold of nothing.
        fewest_gpus = {"gpu": 1, "gpu_pair": 2}.get(requirement.subjects, 0)
        is_split = (
            requirement.where or requirement.by or requirement.subjects not in ("node", "run")
        )
        for stage in stages:
            if self.analysis_of(requirement.metric, stage):
                if is_split or requirement.statistic in ("count", "increase"):
                    return (
                        f"{requirement.metric} is one figure for a run, so it cannot be split or "
                        "counted."
                    )
            elif requirement.metric in _ONLY_DERIVED:
                return f"stage `{stage}` has no analysis that yields {requirement.metric}."
            if self.gpus_in(stage) < fewest_gpus:
                return f"stage `{stage}` has too few GPUs for `each: {requirement.subjects}`."
            if requirement.across not in (None, "sum", "count") and not requirement.relative_to:
                names = self.nodes_in(stage).names
                if len({self.system.partition_of.get(node) for node in names}) > 1:
                    return f"`across` would pool partitions. Narrow stage `{stage}` to one."
            if requirement.each == "node_pair" and self.nodes_in(stage).count < 2:
                return f"stage `{stage}` has one node, so it has no node pairs."
        return None
