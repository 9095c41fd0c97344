import pytest

from evidence import EvidenceError, read_plan
from evidence.documents.canonical import canonical_json

PLAN = """\
title: Trial in Zürich
system: {nodes: "gpu-[01-02]", gpus_per_node: 8}
stages:
  warm: {frozen: {driver: 12.10}}
  load: {duration: 35 min}
requirements:
  - id: T-1
    stage: load
    metric: train.throughput
    above: 920 samples/s
    source: specification
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "plan.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_plan(path)

    return read


def test_scalars_keep_their_spelling(read):
    assert read(PLAN).stages["warm"].frozen == {"driver": "12.10"}


@pytest.mark.parametrize(
    "saved",
    [
        PLAN.encode("utf-8-sig"),
        PLAN.encode("utf-16"),
        PLAN.encode("cp1252"),
        PLAN.replace("\n", "\r\n"),
        PLAN.rstrip(),
        f"```yaml\n{PLAN}```\n",
    ],
)
def test_a_plan_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved).as_json() == read(PLAN).as_json()


def test_the_signed_form_reads_back_with_its_stages_in_order(read):
    signed = canonical_json(read(PLAN).as_json())

    assert list(read(signed).stages) == ["warm", "load"]
    assert canonical_json(read(signed).as_json()) == signed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("above:", "abov:", "line 10: .*unknown key `abov`. Did you mean `above`"),
        ("    source:", "    above: 1\n    source:", "`above` is given twice"),
        ("stage: load", "stage: laod", "unknown stage `laod`. Did you mean `load`"),
        ("    above: 920 samples/s\n", "", "needs a bound"),
        ("920 samples/s", "", "`above` has no value"),
        ("    source: specification\n", "", "where the threshold comes from"),
        ("source: specification", "informational: true", "takes no bound"),
        ("above: 920 samples/s\n    source: specification", "informational: true", "no mandatory"),
        ("driver: 12.10", "image: 'torch:latest'", "has no digest"),
        ("35 min", "35 W", "duration"),
        ("title:", "version: 2\ntitle:", "Upgrade Rackproof"),
        ("title:", "order: [lod]\ntitle:", "unknown stage `lod`"),
        ("requirements:\n", "requirements:\n" + PLAN.partition("requirements:\n")[2], "used twice"),
    ],
)
def test_a_broken_plan_is_refused_with_its_cause(read, old, new, message):
    with pytest.raises(EvidenceError, match=message):
        read(PLAN.replace(old, new))


def test_a_plan_that_expands_without_end_is_refused(read):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]

    with pytest.raises(EvidenceError, match="over 200,000 values"):
        read("\n".join(["a0: &a0 x", *levels]))
