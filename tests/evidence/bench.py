"""A plan and a folder of runs, written in a few lines and judged as `rackproof check` would."""

import json
from datetime import UTC, datetime, timedelta

import evidence

START = datetime(2026, 3, 2, 10, tzinfo=UTC)


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat()


def uuid(number):
    return f"GPU-{number:08x}-aaaa-bbbb-cccc-dddddddddddd"


def listing(*numbers):
    """`nvidia-smi -L`."""
    return "".join(f"GPU {i}: NVIDIA H100 (UUID: {uuid(n)})\n" for i, n in enumerate(numbers))


def table(metric, values, unit="", **labels):
    """A measurement table. A label is one text, or a list with one for each value."""
    columns = [v if isinstance(v, list | range) else [v] * len(values) for v in labels.values()]
    rows = [[metric, value, unit, *cells] for value, *cells in zip(values, *columns, strict=True)]
    header = ["metric", "value", "unit", *labels]
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.runs = folder / "runs"
        self.runs.mkdir(parents=True)
        self.plan = {
            "title": "Bench",
            "system": {"nodes": "n1", "gpus_per_node": 2},
            "stages": {"load": {}},
            "requirements": [],
        }
        self._count = 0

    def system(self, nodes, gpus=2):
        self.plan["system"] = {"nodes": nodes, "gpus_per_node": gpus}

    def stage(self, name="load", **settings):
        self.plan["stages"][name] = settings

    def require(self, metric, **rule):
        source = {} if rule.get("informational") else {"source": "specification"}
        name = f"R-{len(self.plan['requirements']) + 1}"
        defaults = {"id": name, "stage": "load", "metric": metric}
        self.plan["requirements"].append(defaults | source | rule)

    def run(self, files, *, start=None, minutes=30, **fields):
        """Runs follow each other hour by hour. `files` is one file's text, or texts by path."""
        start = 60 * self._count if start is None else start
        self._count += 1
        node = {} if "nodes" in fields else {"node": "n1"}
        times = {"started": at(start), "ended": at(start + minutes)}
        fields = {"id": f"r{self._count}", "stage": "load"} | node | times | fields
        files = {"out.txt": files} if isinstance(files, str) else files
        for path, content in {"run.yaml": json.dumps(fields), **files}.items():
            file = self.runs / fields["id"] / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)

    def record(self, *entries):
        (self.runs / "record.yaml").write_text(json.dumps({"entries": entries}))

    def write_plan(self):
        path = self.folder / "plan.yaml"
        path.write_text(json.dumps(self.plan))
        return path

    def check(self, baseline=None):
        return evidence.check(evidence.read_plan(self.write_plan()), self.runs, baseline=baseline)

    def result(self, baseline=None):
        return self.check(baseline).requirements[0]

    def outcome(self, baseline=None):
        """The first requirement's verdict and reasons: `insufficient: gap`."""
        result = self.result(baseline)
        return ": ".join(filter(None, (result.verdict, ", ".join(sorted(result.reasons)))))

    def states(self):
        return [run.state for run in self.check().runs]
