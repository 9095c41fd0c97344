"""gpu-burn: a progress line with a column per card, then OK or FAULTY for each."""

import re

from evidence.cards import Card
from evidence.formats.benchmarks.gpu_burn_run import Burn, Totals
from evidence.formats.benchmarks.scanning import (
    add_setting,
    left_out,
    or_crash,
    printed_time,
    scan,
    span_of,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import CARD_NAME, Coverage, NamedCard, OutputKind

_PROGRESS = re.compile(r"(?<![0-9.])([0-9]{1,3}\.[0-9])% +proc'd: ")
_LISTED = re.compile(r"GPU ([0-9]{1,4}): ([^(]*+(?:\((?!UUID)[^(]*+)*+)\(UUID: ([^ )]+)\)")
_TESTED = re.compile(r"Tested ([0-9]{1,4}) GPUs:")
_VERDICT = re.compile(r"GPU ([0-9]{1,4}): (OK|FAULTY)\b")
_LENGTH = re.compile(r"Burning for ([0-9]{1,9}) seconds")
_FAILURES = (
    r"Couldn't init (?:a GPU test|CUDA)|Failure during compute|No clients are alive"
    r"|couldn't find compare kernel|read\[[0-9]+\] error -?[0-9]"
    r"|Unable to determine the device handle for"
)
_ERRORS = re.compile(_FAILURES + r"|Couldn't init|No CUDA (?:devices|capable)|Error in \"")


def recognise(head: str) -> Match:
    if "proc'd: " in head and _PROGRESS.search(head):
        return Match.CERTAIN
    if "Couldn't init a GPU test" in head or ("Burning for " in head and _LENGTH.search(head)):
        return Match.CERTAIN
    is_summary = " GPUs:" in head and _TESTED.search(head) and _VERDICT.search(head)
    return Match.LIKELY if is_summary else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    # Patterns are searched for: where redrawn lines lack a time stamp, the others keep theirs.
    totals = Totals()
    run = Burn(found, totals)
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        if "Initialized device" in line or "thus performing" in line:
            run.take_start(line)  # on a terminal, this follows a progress line without a break
        if progress := _PROGRESS.search(line):
            if run.verdicts or (run.progress and float(progress[1]) < float(run.progress[-1])):
                run = run.close()
            run.take_progress(progress[1], line[progress.end() :], number)
        elif verdict := _VERDICT.search(line):
            run.verdicts.append((int(verdict[1]), verdict[2], number))
        elif listed := _LISTED.search(line[:400]):
            if run.verdicts or run.progress:
                run = run.close()
            run.uuids[int(listed[1])] = listed[3]
            add_setting(found, CARD_NAME, listed[2].strip())
        elif length := _LENGTH.search(line):
            # Written to a pipe, this line comes again from each worker as it exits.
            if run.verdicts:
                run = run.close()
            run.stated_seconds = run.stated_seconds or int(length[1])
        elif tested := _TESTED.search(line):
            if run.verdicts:
                run = run.close()
            run.cards = run.cards or int(tested[1])
        elif "Summary at:" in line and (time := printed_time(line.partition("Summary at:")[2])):
            totals.times.append(time)
            if run.progress:
                run.summaries.append((float(run.progress[-1]), time.replace(tzinfo=None)))
        elif "Gflop/s)" in line and "errors:" in line:
            left_out(found, number, "the progress line has lost its start")
    run.close()
    # A lone card that the log cannot name is still one card, and not all of the node's.
    unnamed = (NamedCard(None, Card(index="0")),) if totals.has_results else ()
    return Coverage(
        hosts=(),
        cards=found.cards() or unnamed,
        span=span_of(totals.times, min(totals.seconds.values(), default=None)),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


FORMAT = Format(
    id="gpu-burn",
    title="gpu-burn",
    command="gpu_burn 3600",
    kind=OutputKind.BENCHMARK,
    metrics=(
        *("burn.rate", "burn.rate_kept", "burn.errors", "burn.temperature", "burn.status"),
        *("burn.duration", TOOL_ERROR),
    ),
    notes={"burn.rate": "Unavailable while the card's count of work stands still"},
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
