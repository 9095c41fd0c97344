"""The manual's page of formats, written from the readers so that it cannot drift from them."""

from collections.abc import Mapping, Sequence

from evidence.formats import agent_metrics
from evidence.formats.reader import Format

_INTRODUCTION = """\
# Formats

Rackproof recognises each of these by its content, so a file can have any name. Run the command,
save what it prints, and check the result with `rackproof parse FILE`. Other options and versions
of a tool are usually read too. [Reading files](reading-files.md) covers pastes, many-host output,
archives, tables, line patterns and limits.

`rackproof formats --markdown > docs/formats.md` writes this page.
"""


def page(formats: Sequence[Format]) -> str:
    index = ["| Format | Output |", "| --- | --- |"]
    index += (f"| [`{format.id}`](#{format.id}) | {_cell(format.title)} |" for format in formats)
    agent = "The [node agent](agent.md) writes tables with these, beside the GPU metrics above."
    derived = (
        "Rackproof works these out from a run's telemetry and inventory. See [Servers](servers.md)."
    )
    more = (
        _table("The agent's tables", agent, agent_metrics.METRICS),
        _table("Derived figures", derived, agent_metrics.DERIVED),
    )
    return "\n".join([_INTRODUCTION, *index, "", *map(_entry, formats), *more])


def _table(title: str, words: str, metrics: Mapping[str, str]) -> str:
    rows = (f"| `{name}` | {_cell(text)} |" for name, text in metrics.items())
    return "\n".join(
        [f"## {title}", "", words, "", "| Metric | Meaning |", "| --- | --- |", *rows, ""]
    )


def _entry(format: Format) -> str:
    lines = [f"## {format.id}", "", f"{format.title}.", "", "```", format.command, "```", ""]
    if format.metrics:
        lines += ["| Metric | Meaning |", "| --- | --- |"]
        lines += (f"| `{name}` | {_cell(text)} |" for name, text in sorted(format.metrics.items()))
    else:
        lines.append("It reports the metrics that the file names.")
    if format.watches:
        events = ", ".join(f"`{metric}`" for metric in sorted(format.watches))
        lines += ["", f"A file without these events is evidence that there were none: {events}."]
    return "\n".join([*lines, ""])


def _cell(text: str) -> str:
    return text.replace("|", "\\|")
