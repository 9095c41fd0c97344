"""`sacct --json`, whose numbers, states and step ids change shape between Slurm releases."""

from datetime import UTC, datetime

from evidence.formats.benchmarks.scanning import left_out
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector
from evidence.formats.text import Text


def is_json(head: str) -> bool:
    # squeue and scontrol list "jobs" too, but without the accounting record's own keys.
    return '"jobs"' in head and '"derived_exit_code"' in head and '"allocation_nodes"' in head


def read(text: Text, found: Collector) -> None:
    for document in documents(text, found):
        # A record that is cut may have gone on to name the array that it belongs to.
        for job in (job for job in document["jobs"] if job.complete):
            if (name := _job_id(job)) is None:
                left_out(found, job.line, "the job has no id")
                continue
            _add_record(name, job["name"], job["state"]["current"], job["exit_code"], found)
            _add_placement(name, job, found)
            for step in job["steps"]:
                id = step["step"]["id"].within("step_id")
                suffix = (id.text or str(_count(id))).rpartition(".")[2]
                own = step["step"]["name"], step["state"], step["exit_code"]
                _add_record(f"{name}.{suffix}", *own, found)


def _job_id(job: Node) -> str | None:
    """The id as sacct's table prints it."""
    for group, position, mark in (("array", "task_id", "_"), ("het", "job_offset", "+")):
        leader, index = _count(job[group]["job_id"]), _count(job[group][position])
        if leader and index is not None:
            return f"{leader}{mark}{index}"
    id = _count(job["job_id"])
    return None if id is None else str(id)


def _add_record(job: str, name: Node, state: Node, ending: Node, found: Collector) -> None:
    labels = {"job": job}
    if name.text:
        found.add("job.name", name.text, line=name.line, labels=labels)
    if state.present:
        found.add("job.state", _word(state), line=state.line, labels=labels)
    if ending.present:
        found.add("job.exit_code", _exit_code(ending), line=ending.line, labels=labels)


def _add_placement(name: str, job: Node, found: Collector) -> None:
    labels = {"job": name}
    if (nodes := job["nodes"]).text and " " not in nodes.text:
        found.add("job.nodes", nodes.text, line=nodes.line, labels=labels)
    for key in ("start", "end"):
        if 0 < (seconds := _count(node := job["time"][key]) or 0) < 2**32 - 2:
            time = datetime.fromtimestamp(seconds, UTC).isoformat()
            found.add(f"job.{key}", time, line=node.line, labels=labels)


def _exit_code(ending: Node) -> str | None:
    code, signal = _count(ending["return_code"]), _count(ending["signal"].first("id", "signal_id"))
    # Zeros also stand for "not known yet".
    if code or signal or _word(ending["status"]) == "SUCCESS":
        return f"{code or 0}:{signal or 0}"
    return None


def _word(node: Node) -> str | None:
    """A word, or the first of a list of flags."""
    return node.text or node[0].text


def _count(node: Node) -> int | None:
    """A number, bare or as {"set": true, "number": 3}."""
    number = None if node["set"].value is False else node.within("number").number
    return None if number is None else int(number)
