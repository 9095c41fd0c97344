from pathlib import Path

import pytest

from evidence.formats.benchmarks import FORMATS
from evidence.formats.reader import Collector
from evidence.formats.text import Text

SAMPLES = Path(__file__).parent.parent / "samples"
READERS = {format.id: format for format in FORMATS}


class Found:
    """What one reader makes of a text, without the cleaning that all formats share."""

    def __init__(self, format, source):
        lines = enumerate(source.removesuffix("\n").split("\n"), start=1)
        pieces = [(number, piece) for number, line in lines for piece in line.split("\r")]
        collector = Collector()
        text = Text(pieces, terminated=source.endswith("\n"))
        self.coverage = READERS[format].read(text, collector)
        self.settings = collector.settings
        self.observations = [o for batch in collector.batches() for o in batch.observations()]
        self.warnings = " ".join(collector.warnings)
        self.is_cut_off = collector.is_cut_off

    def problems(self, severity=None):
        return [one for one in self.coverage.problems if severity in (None, one.severity)]

    def all(self, metric, **labels):
        wanted = {name: str(text) for name, text in labels.items()}.items()
        matching = (o for o in self.observations if o["metric"] == metric)
        return sorted(
            (o for o in matching if wanted <= o["labels"].items()), key=lambda o: o["line"]
        )

    def values(self, metric, **labels):
        return [o["value"] for o in self.all(metric, **labels)]

    def quantities(self, metric, **labels):
        return [(o["value"], o["unit"]) for o in self.all(metric, **labels)]


@pytest.fixture
def read():
    return Found


@pytest.fixture
def source():
    return lambda name: (SAMPLES / name).read_bytes().decode()


@pytest.fixture
def sample(source):
    """Reads a sample, after replacing `old` with `new` in it."""

    def read_sample(name, old="", new=""):
        assert old in source(name)
        return Found(name.partition("/")[0], source(name).replace(old, new))

    return read_sample
