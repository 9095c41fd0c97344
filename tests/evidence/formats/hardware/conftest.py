from pathlib import Path

import pytest

from evidence.formats import read_file
from evidence.outputs import Severity

SAMPLES = Path(__file__).parent.parent / "samples"


class Parsed:
    def __init__(self, reading):
        self.format = reading.format
        self.warnings = " ".join(reading.warnings)
        self.cut_off = any(section.cut_off for section in reading.outputs)
        self.watches = reading.outputs[0].watches
        self.coverage = reading.outputs[0].coverage
        self.cards = [named.card for named in self.coverage.cards]
        self.left_out = [p for p in self.coverage.problems if p.severity is Severity.LEFT_OUT]
        self.observations = list(reading.observations())

    def find(self, metric, **labels):
        """A label given as None must be absent."""
        return [
            observation
            for observation in sorted(self.observations, key=lambda o: o["line"])
            if observation["metric"] == metric
            and all(observation["labels"].get(name) == text for name, text in labels.items())
        ]

    def values(self, metric, **labels):
        return [observation["value"] for observation in self.find(metric, **labels)]

    def one(self, metric, **labels):
        (observation,) = self.find(metric, **labels)
        return observation


@pytest.fixture
def parse(tmp_path):
    def parse(text, format=None):
        path = tmp_path / "output"
        path.write_text(text, encoding="utf-8")
        return Parsed(read_file(path, format=format))

    return parse


@pytest.fixture
def sample():
    return lambda name: (SAMPLES / name).read_text(encoding="utf-8")
