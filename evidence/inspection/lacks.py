"""Results that are missing, cut short or another node's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from evidence.doubts import Doubt, Reason, Source
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.inspection.answer import Status
from evidence.inspection.breaches import Finding
from evidence.inspection.copies import SEND_ITS_OWN
from evidence.inspection.examining import Examination
from evidence.inspection.hardware import Hardware
from evidence.inspection.planning import is_most
from evidence.inspection.stages import FABRIC, STAGES
from evidence.inspection.survey import JOINT
from evidence.judging.evaluation import StatedDoubt
from evidence.metrics import Kind, metric_named
from evidence.plan.requirement import Requirement

#: The topic of a reading that is absent from a file which is there. A fault often explains it.
PARTIAL = "partial"
ABSENT, NOTHING = "absent", "nothing"
_ABSENT = (Reason.MISSING_RUN, Reason.NO_DATA)
_PARTLY_ABSENT = (Reason.MISSING_SUBJECT, Reason.UNAVAILABLE, Reason.NOT_TESTED)
_WHOLE = "Send the whole file, or repeat the test."
_WORDS = {
    Reason.CUT_OFF: ("An output stops part of the way, and its end may hold a failure.", _WHOLE),
    Reason.DAMAGED_FILE: ("A file is damaged. {cause}", _WHOLE),
    Reason.LEFT_OUT: ("Part of a file could not be read: {cause}", _WHOLE),
    Reason.ANOTHER_NODE: ("A file under its name is another server's: {what}", SEND_ITS_OWN),
    Reason.COUNTED_TWICE: ("A result is a copy: {what}", SEND_ITS_OWN),
}


def on_files(examination: Examination, of_delivery: Iterable[Doubt]) -> Iterator[Finding]:
    """What files show against themselves, or against each other."""
    for run, doubts in ((None, of_delivery), *examination.doubts.items()):
        for doubt in doubts:
            # A test between two adapters of one server is sound, though no test of a pair.
            if doubt.is_warning or doubt.reason is Reason.NOT_TESTED or "loopback" in doubt.labels:
                continue
            text, request = _WORDS.get(doubt.reason, ("A file is in doubt: {what}", _WHOLE))
            severity, topic = Status.INCOMPLETE, "file"
            if doubt.reason is Reason.TOOL_FAILURE:
                severity, topic = Status.SUSPECT, "error"
                text, request = "A test failed: {cause}", "Mend the cause, and repeat the test."
            what = doubt.what.replace(doubt.source.path, "it", 1) if doubt.source else doubt.what
            cause = what.partition(" (")[2].removesuffix(")") or what
            if doubt.reason is Reason.DAMAGED_FILE:
                cause = _damage(what)
            text = text.format(what=f"{what.rstrip('.')}.", cause=f"{cause.rstrip('.')}.")
            for node in (node for node in doubt.nodes if node in examination.hardware_of):
                yield Finding(node, severity, topic, text, request, run=run, source=doubt.source)


def _damage(what: str) -> str:
    if "The compressed data" in what:
        return "It is cut short or garbled, and could not be unpacked"
    cause = what.partition("could not be read: ")[2] or what
    return cause[:1].upper() + cause[1:]


def against_peers(examination: Examination) -> Iterator[Finding]:
    """What the plan asks of a node in vain, while most of its peers have it."""
    lacking: dict[tuple[str, str], dict[str, tuple[Requirement, StatedDoubt]]] = defaultdict(dict)
    for chosen, rule, result in examination.results():
        is_an_event = metric_named(rule.metric).kind is Kind.EVENT
        short: dict[tuple[Hardware, str], dict[str, StatedDoubt]] = defaultdict(dict)
        for doubt in result.missing:
            if doubt.stage in JOINT or (doubt.run is None and doubt.reason in _PARTLY_ABSENT):
                continue
            lacks = _ABSENT if chosen.check.is_optional else (*_ABSENT, *_PARTLY_ABSENT)
            for node in chosen.nodes.intersection(doubt.nodes) if doubt.reason in lacks else ():
                if is_an_event and doubt.reason is Reason.UNAVAILABLE:
                    yield _unreadable_event(node, rule, doubt)
                else:
                    short[examination.hardware_of[node], doubt.stage].setdefault(node, doubt)
        for (hardware, stage), doubts in short.items():
            asked = len(chosen.nodes & hardware.surveys.keys())
            for node in doubts if is_most(asked - len(doubts), len(hardware.surveys)) else ():
                lacking[node, stage].setdefault(rule.metric, (rule, doubts[node]))
    usual = {group: _usual_formats(group) for group in examination.groups}
    for (node, stage), rules in lacking.items():
        survey, tools = examination.survey(node), usual[examination.hardware_of[node]]
        absent = {
            tools[stage, metric][0]: None
            for metric in rules
            if tools[stage, metric] and survey.formats_in(stage).isdisjoint(tools[stage, metric])
        }
        # nvidia-smi gives up on a server that has lost a card.
        is_one_tool = all(name.startswith("nvidia-smi") for name in absent)
        gave_up = is_one_tool and any(name.startswith("nvidia-smi") for name in survey.files)
        if absent and survey.formats_in(stage):
            yield _absent(node, list(absent), PARTIAL if gave_up else ABSENT)
        elif survey.formats_in(stage):
            yield _partial(examination, node, list(rules.values()))
    for group in examination.groups:
        yield from _stages_not_run(group)
    for node in (node for node in examination.hardware_of if not examination.survey(node).files):
        text, request = "None of its files could be read.", "Send its reports and test results."
        yield Finding(node, Status.INCOMPLETE, NOTHING, text, request)


def _usual_formats(hardware: Hardware) -> dict[tuple[str, str], list[str]]:
    """The tools that report each metric in each stage, the most common first."""
    counts: dict[tuple[str, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for survey in hardware.surveys.values():
        for stage, metrics in survey.reported.items():
            for metric, formats in metrics.items():
                for format in formats:
                    counts[stage, metric][format] += 1
    ranked = {key: sorted(own, key=lambda name: (-own[name], name)) for key, own in counts.items()}
    return defaultdict(list, ranked)


def _stages_not_run(hardware: Hardware) -> Iterator[Finding]:
    for stage in STAGES:
        formats = {node: one.formats_in(stage) for node, one in hardware.surveys.items()}
        counts = Counter(format for own in formats.values() for format in sorted(own))
        if is_most(sum(map(bool, formats.values())), len(formats)) and stage != FABRIC:
            usual = [name for name, count in counts.items() if count == max(counts.values())]
            yield from (_absent(node, usual, ABSENT) for node, own in formats.items() if not own)


def _absent(node: str, formats: list[str], topic: str) -> Finding:
    titles = name_some([FORMATS[format].title for format in formats], 4)
    text = f"It lacks a result that its peers have: {titles}."
    return Finding(node, Status.INCOMPLETE, topic, text, "Send it, or run that test.")


def _partial(
    examination: Examination, node: str, lacks: list[tuple[Requirement, StatedDoubt]]
) -> Finding:
    rule, doubt = lacks[0]
    titles = list(dict.fromkeys(metric_named(one.metric).title for one, _ in lacks))
    text = f"Its files lack some readings that its peers' have: {name_some(titles, 3)}."
    request = "Send the whole output, as for the other servers."
    survey = examination.survey(node)
    formats = sorted(survey.reported[doubt.stage].get(rule.metric, ()))
    run, path = survey.files[formats[0]] if formats else (None, "")
    source = Source(path) if path else None
    if doubt.file:
        run, source = doubt.run, Source(doubt.file, doubt.line, doubt.member)
    return Finding(node, Status.INCOMPLETE, PARTIAL, text, request, run=run, source=source)


def _unreadable_event(node: str, rule: Requirement, doubt: StatedDoubt) -> Finding:
    text = f"The log has an entry whose code cannot be read ({metric_named(rule.metric).title})."
    source = Source(doubt.file, doubt.line, doubt.member) if doubt.file else None
    request = "Send the whole log."
    return Finding(node, Status.SUSPECT, rule.metric, text, request, run=doubt.run, source=source)
