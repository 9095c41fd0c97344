"""The manual's page of formats, written from the readers so that it cannot drift from them."""

from collections.abc import Mapping, Sequence

from evidence.formats.reader import Format
from evidence.metrics import METRICS, family, metric_named

_INTRODUCTION = """\
# Formats

Rackproof recognises each of these by its content, so a file can have any name. Run the command,
save what it prints, and check the result with `rackproof parse FILE`. Other options and versions
of a tool are usually read too. [Reading files](reading-files.md) covers pastes, many-host output,
archives, tables, line patterns and limits.

`rackproof formats --markdown > docs/formats.md` writes this page.
"""
_AGENT = """\
## The agent's tables

The [node agent](agent.md) writes tables with these, beside the GPU metrics above. Any other
measurement table can hold them too.
"""
_DERIVED = """\
## Derived figures

Rackproof works these out from a run's other evidence. See [Servers](servers.md),
[Burn-in](burn-in.md) and [Cloud trials](cloud-trials.md).
"""
_DERIVED_FAMILIES = ("validity", "burn_in", "cost", "interference", "scaling")


def page(formats: Sequence[Format]) -> str:
    index = ["| Format | Output |", "| --- | --- |"]
    index += (f"| [`{format.id}`](#{format.id}) | {_cell(format.title)} |" for format in formats)
    reported = {name for format in formats for name in format.metrics}
    others = {name: METRICS[name].description for name in sorted(METRICS.keys() - reported)}
    derived = {name: text for name, text in others.items() if family(name) in _DERIVED_FAMILIES}
    tabled = {name: text for name, text in others.items() if name not in derived}
    return "\n".join(
        [
            _INTRODUCTION,
            *index,
            "",
            *map(_entry, formats),
            _AGENT,
            *_table(tabled),
            "",
            _DERIVED,
            *_table(derived),
            "",
        ]
    )


def meanings(format: Format) -> dict[str, str]:
    """What each of a reader's metrics is, with what is particular to its tool."""
    return {
        name: ". ".join(filter(None, [metric_named(name).description, format.notes.get(name)]))
        for name in sorted(format.metrics)
    }


def _table(metrics: Mapping[str, str]) -> list[str]:
    rows = (f"| `{name}` | {_cell(text)} |" for name, text in metrics.items())
    return ["| Metric | Meaning |", "| --- | --- |", *rows]


def _entry(format: Format) -> str:
    lines = [f"## {format.id}", "", f"{format.title}.", "", "```", format.command, "```", ""]
    if format.metrics:
        lines += _table(meanings(format))
    else:
        lines.append("It reports the metrics that the file names.")
    if format.watches:
        events = ", ".join(f"`{metric}`" for metric in sorted(format.watches))
        lines += ["", f"A file without these events is evidence that there were none: {events}."]
    return "\n".join([*lines, ""])


def _cell(text: str) -> str:
    return text.replace("|", "\\|")
