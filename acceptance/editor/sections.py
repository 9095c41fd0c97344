"""What the editor asks about each part of a plan, and what it says back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from acceptance.editor import plain_errors
from evidence.documents.model import Document, document_from
from evidence.errors import InvalidDocument
from evidence.fleet.sheets import LAYERS
from evidence.formats import FORMATS
from evidence.plan import wording
from evidence.plan.analyses import Analysis
from evidence.plan.certificate import LONGEST_WORDS, CertificateTerms
from evidence.plan.requirement import Requirement
from evidence.plan.schedule import Schedule
from evidence.plan.schema import Artifact, Signing, Stage
from evidence.plan.system import System
from evidence.plan.tranches import Tranche


class Ask(NamedTuple):
    key: str
    label: str
    hint: str = ""
    #: Its choices, each with its words; or `yes` for a tick, or `lines` for longer text.
    kind: Mapping[str, str] | str = ""


@dataclass(frozen=True)
class Section:
    noun: str
    schema: type[Document]
    main: tuple[Ask, ...]
    #: The rarer ones, under the headings that they are folded away behind.
    more: Mapping[str, tuple[Ask, ...]] = field(default_factory=dict)

    @cached_property
    def asks(self) -> tuple[Ask, ...]:
        return (*self.main, *chain(*self.more.values()))

    @cached_property
    def labels(self) -> dict[str, str]:
        return {ask.key: ask.label for ask in self.asks}

    def still_to_do(self, item: Mapping[str, Any]) -> list[str]:
        """Its blanks, or else its problems, in the words of its form."""
        values = {**item, **(item.get("frozen") or {})}
        if blanks := [self.labels.get(key, key) for key, value in values.items() if value is None]:
            return [f"To fill in: {', '.join(blanks)}."]
        return [plain_errors.with_place(one, self.labels) for one in self.problems(item)]

    def problems(self, item: Mapping[str, Any]) -> list[str]:
        """All of them: a key that cannot be read does not hide what is wrong with the rest."""
        fields = self.schema.fields_by_key()
        own = {key: value for key, value in item.items() if key in fields}
        found = self._problems_of(own)
        faulty = {re.split(r": | › ", problem)[0] for problem in found} & fields.keys()
        if faulty and self.schema is Requirement:
            rest = {"id": "-", "metric": "-"} | {k: v for k, v in own.items() if k not in faulty}
            found += [
                one for one in self._problems_of(rest) if faulty.isdisjoint(re.findall(r"\w+", one))
            ]
        return found

    def _problems_of(self, item: Mapping[str, Any]) -> list[str]:
        try:
            document_from(self.schema, item)
        except InvalidDocument as error:
            return list(error.problems)
        return []


_PAIRS = "One name = value on each line."
_COMMAS = "Values with commas between them."
_PERCENTILES = ("p1", "p5", "p10", "p50", "p90", "p95", "p99", "p99.9")
_STATISTICS = {
    name: wording.capital(wording.value_name("statistic", name))
    for name in (*wording.STATISTICS, *_PERCENTILES)
}
OWNERS = {"supplier": "Supplier", "customer": "Customer"}
_EACH = {
    "node": "Each node",
    "gpu": "Each card",
    "gpu_pair": "Each pair of cards",
    "node_pair": "Each pair of nodes",
    "run": "One figure from all the nodes",
}
SECTIONS = {
    "requirements": Section(
        "requirement",
        Requirement,
        (
            Ask("id", "ID", "Such as C-1."),
            Ask("title", "Title"),
            Ask("stage", "Stage", "Several with commas between them, or all. None if attested."),
            Ask("metric", "Metric", "Type a word, such as temperature, and pick from the list."),
            Ask("each", "It must hold for", kind=_EACH),
            Ask("statistic", "What is judged", "Every reading, unless you choose.", _STATISTICS),
            Ask("at_least", "At least", "With its unit, such as 350 GB/s."),
            Ask("at_most", "At most"),
            Ask("equals", "Equals", "A number, or text such as pass."),
            Ask("warn", "Warn unless", "A stricter bound, such as at least 380 GB/s."),
            Ask("source", "The threshold comes from", kind=wording.SOURCES),
            Ask("informational", "Only report it, with no threshold", kind="yes"),
        ),
        {
            "Lists, versions and comparisons": (
                Ask("one_of", "One of", f"{_COMMAS} Put one that has a comma in double quotes."),
                Ask("none_of", "None of", _COMMAS),
                Ask("version_at_least", "This version or newer", "Such as 535.104.05."),
                Ask("version_below", "Older than this version"),
                Ask(
                    "same",
                    "The same on",
                    kind={"gpus": "All cards of a node", "nodes": "All nodes"},
                ),
                Ask(
                    "spread",
                    "Allowed spread",
                    "Such as 3 % between gpus; or between runs or nodes.",
                ),
                Ask("above", "Above"),
                Ask("below", "Below"),
                Ask(
                    "relative_to",
                    "As a percentage of",
                    "peers, baseline, another stage, or a reference table.",
                ),
                Ask("across", "One figure over all nodes or cards", kind=_STATISTICS),
            ),
            "Which readings": (
                Ask(
                    "where",
                    "Only values with these labels",
                    f"{_PAIRS} Commas mean any of them. value = 48, 79 picks by the value itself.",
                    "lines",
                ),
                Ask(
                    "except",
                    "But not those with all of these",
                    f"{_PAIRS} Such as value = 13, 31.",
                    "lines",
                ),
                Ask("by", "Split further by", "Labels, such as size."),
                Ask(
                    "matching", "The share of readings that are", "Only where the share is judged."
                ),
                Ask("max_gap", "Longest hole in the readings"),
            ),
            "More": (
                Ask("source_note", "Which clause or reference"),
                Ask("method", "Method", "In words."),
                Ask("artifact", "Artifact", "The ID of the artifact that holds its evidence."),
                Ask("owner", "Evidence owed by", "Unless it has an artifact.", OWNERS),
                Ask(
                    "substitute",
                    "Substitute tool",
                    "Its result may stand in if the test is skipped.",
                ),
                Ask(
                    "setup",
                    "Printed beside the result",
                    (
                        f"{_PAIRS} Data type, matrix size, library, sparsity, rounding, memory "
                        "pattern, tuning caches."
                    ),
                    "lines",
                ),
            ),
        },
    ),
    "stages": Section(
        "stage",
        Stage,
        (
            Ask("name", "Name"),
            Ask("purpose", "Purpose"),
            Ask("command", "Command", kind="lines"),
            Ask("repeats", "Repeats", "1 if left empty."),
            Ask("duration", "Shortest valid run", "With the warm-up, such as 30 min."),
            Ask("window", "Burn-in window", "Such as 72 h: one test, of any number of runs."),
            Ask("warm_up", "Warm-up", "Such as 5 min, or 20 steps."),
            Ask(
                "per", "One run covers", kind={"gpu": "One card", "node_pair": "One pair of nodes"}
            ),
            Ask("start", "It starts", kind={"cold": "Cold", "hot": "Hot"}),
        ),
        {
            "More": (
                Ask("takes", "Roughly how long a run lasts", "If it has no shortest valid run."),
                Ask("cool_down", "Pause before each run"),
                Ask("reruns", "Reruns after a confirmed fault"),
                Ask("frozen", "Frozen settings", _PAIRS, "lines"),
                Ask("substitutions", "Permitted alternatives", _PAIRS, "lines"),
                Ask("ok_exit_codes", "Exit codes that mean success"),
                Ask("nodes", "Only these nodes"),
                Ask("sampling", "How they were chosen"),
                Ask("gpus_per_node", "Only this many GPUs in each"),
                Ask(
                    "pairs",
                    "Only these pairs",
                    "On each line, a node = those it sends to.",
                    "lines",
                ),
                Ask(
                    "layer",
                    "Layer of the fleet page",
                    kind={one: one.capitalize() for one in LAYERS},
                ),
                Ask("whole_cluster", "It waits until all its nodes are delivered", kind="yes"),
                Ask("disruptive", "It needs both parties' approval", kind="yes"),
                Ask("profiled", "It runs under a profiler", kind="yes"),
                Ask("whole_logs", "Its logs count whole, whatever time they cover", kind="yes"),
            )
        },
    ),
    "artifacts": Section(
        "artifact",
        Artifact,
        (
            Ask("id", "ID"),
            Ask("title", "Title"),
            Ask("stage", "Stage", "Several with commas between them, or all."),
            Ask("owner", "Owed by", kind={"supplier": "The supplier", "customer": "The customer"}),
            Ask("format", "Format", kind={name: format.title for name, format in FORMATS.items()}),
            Ask("files", "Or file names", "Such as dmesg*."),
            Ask("due", "Due", "A date, such as 2027-03-01. It lasts to midnight UTC."),
            Ask("inspect_from", "The other party may read it from", "As 2027-03-01 10:00, in UTC."),
            Ask("restricted", "The other party never reads it", kind="yes"),
        ),
    ),
    "analyses": Section(
        "analysis",
        Analysis,
        (
            Ask("kind", "Kind", kind=wording.ANALYSES),
            Ask("stage", "Stage"),
            *(
                Ask(key, wording.capital(wording.key_name(key)), f"For “{wording.ANALYSES[kind]}”.")
                for kind, keys in Analysis.KEYS.items()
                for key in keys
            ),
        ),
    ),
    "schedules": Section(
        "schedule",
        Schedule,
        (
            Ask("id", "Name", "Such as daily."),
            Ask("stage", "Stages", "Several with commas between them, or all."),
            Ask("every", "Every", "Such as 1 d or 14 d."),
            Ask("after", "Or after", kind={"change": "Each change to the system"}),
            Ask("within", "And then within", "Such as 3 d."),
        ),
    ),
    "tranches": Section(
        "tranche",
        Tranche,
        (
            Ask("name", "Name", "Such as First rack."),
            Ask("nodes", "Nodes", "Such as gpu-[01-06,08]. Each node is in exactly one tranche."),
            Ask("payment_milestone", "Payment milestone", "Printed on its certificate. Optional."),
        ),
    ),
    "system": Section(
        "system",
        System,
        (
            Ask("title", "The plan's title"),
            Ask("nodes", "Nodes", "Their names, such as gpu-[01-04]; or just how many there are."),
            Ask("gpus_per_node", "GPUs in each node"),
            Ask("time_box", "Time box", "How long the system is there for, such as 4 h."),
            Ask("retention", "Retention", "Such as 7 years. If blank, the trial is kept for good."),
            Ask("tested", "Configuration that was tested before", _PAIRS, "lines"),
            Ask("description", "Description", kind="lines"),
            Ask("boundary", "Boundary", "What belongs to the system under test.", "lines"),
            Ask(
                "partitions", "Partitions of like hardware", f"{_PAIRS} a100 = gpu-[01-32]", "lines"
            ),
            Ask("racks", "Racks", _PAIRS, "lines"),
            Ask("room", "Room and rack conditions", _PAIRS, "lines"),
            Ask("cooling", "The maker's cooling requirements", kind="lines"),
            Ask(
                "slots",
                "Slot map",
                "One card on each line: node=gpu-01 bus_id=0000:18:00.0 uuid=GPU-… serial=…",
                "lines",
            ),
        ),
    ),
    "certificate": Section(
        "certificate",
        CertificateTerms,
        (
            Ask("order_number", "Order number", "The one that finance pays against."),
            Ask("contract_number", "Contract number"),
            Ask(
                "acceptance_words",
                "Words of acceptance",
                f"Up to {LONGEST_WORDS} characters, printed only if a server is accepted. Left "
                "empty, the certificate says that the customer accepts the servers in its annex.",
                "lines",
            ),
            Ask(
                "warranty_start",
                "The warranty starts",
                "Write “on acceptance”, or a date such as 2027-03-01 or 01.03.2027.",
            ),
            Ask(
                "payment_milestone",
                "Payment milestone",
                "Such as: 40 %, due within 30 days. With tranches, only the last one's "
                "certificate has it.",
            ),
        ),
    ),
    "signing": Section(
        "signatories",
        Signing,
        (
            Ask(
                "customer",
                "For the customer",
                "E-mail addresses of all who must sign. Any one signatory, if left empty.",
            ),
            Ask("supplier", "For the supplier"),
            Ask("keys", "Signing keys", kind={"optional": "Optional", "required": "Required"}),
        ),
    ),
}
#: For a problem of the whole plan. Where two forms ask for one key, the first names it.
LABELS = {key: label for own in reversed(SECTIONS.values()) for key, label in own.labels.items()}


def sentence(item: Mapping[str, Any]) -> str:
    """A requirement read back. Raises InvalidDocument while it is not whole."""
    rule = document_from(Requirement, item)
    if rule.is_attested:
        return f"One party answers and the other countersigns. {wording.describe_criterion(rule)}."
    stages = wording.describe_stages(rule.stage)
    quantity, criterion = wording.describe_quantity(rule), wording.describe_criterion(rule)
    return (
        f"In {stages}, {quantity[0].lower()}{quantity[1:]}: {criterion[0].lower()}{criterion[1:]}."
    )
