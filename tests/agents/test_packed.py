import bz2
import gzip
import lzma

import pytest

from rackproof_agent import results
from rackproof_agent.keeper import Keeper
from rackproof_agent.redaction import Filter
from tests.acceptance.trials.test_embargoes import tarred, zipped

PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "lzma": lambda text: lzma.compress(text, lzma.FORMAT_ALONE),
    "utf-16.xz": lambda text: lzma.compress(text.decode().encode("utf-16")),
    "tar": lambda text: tarred({"a": b"1"}) + tarred({"env.gz": gzip.compress(text)}),
    "tar.xz": lambda text: lzma.compress(tarred({"in.zip": zipped({"e": bz2.compress(text)})})),
    "zip": lambda text: zipped({"in.zip": zipped({"e.xz": lzma.compress(text)})}),
    "run": lambda text: b"#!/bin/sh\n" * 1000 + zipped({"e": text}),
}


@pytest.fixture
def keeper(tmp_path):
    return Keeper(tmp_path / "run", tmp_path / "own", Filter())


def is_kept(keeper, name, content):
    source = keeper.folder.with_name(name)
    source.write_bytes(content)
    keeper.copy(name, source)
    place = keeper.folder if (keeper.folder / name).exists() else keeper.originals
    assert (place / name).read_bytes() == content
    return place == keeper.folder


@pytest.mark.parametrize("kind", PACKINGS)
def test_a_secret_is_found_under_every_layer(keeper, kind):
    assert is_kept(keeper, f"fine.{kind}", PACKINGS[kind](b"rate=12\n" * 99))
    assert not is_kept(keeper, f"env.{kind}", PACKINGS[kind](b"password=hunter2\n" * 99))
    assert keeper.problems == [
        f"env.{kind} holds a secret and is not plain text, so it stays on the node."
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zst", b"\x28\xb5\x2f\xfd synthetic"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c synthetic"),
        ("a.br", b"synthetic"),
        ("in.zip", zipped({"a": b"\x28\xb5\x2f\xfd synthetic"})),
        ("cut.xz", lzma.compress(b"rate=12\n")[:-20]),
        ("cut.zip", zipped({"a": b"rate=12\n"})[:-30]),
    ],
)
def test_what_cannot_be_searched_stays_on_the_node(keeper, name, content):
    assert not is_kept(keeper, name, content)
    assert "cannot be searched" in keeper.problems[0]
    assert list(keeper.redactions()) == [name]


def test_results_keep_the_names_by_which_the_plan_restricts_them(keeper, tmp_path):
    sources = [tmp_path / name for name in ("a/bmc log.csv", "b/bmc log.csv", "журнал.csv")]
    for source in sources:
        source.parent.mkdir(exist_ok=True)
        source.write_text("1\n")

    results.keep(keeper, {}, dict.fromkeys(sources, (1, 1, 1)), tmp_path / "none")

    kept = sorted(path.name for path in keeper.folder.rglob("*.csv"))
    assert kept == ["bmc log.csv", "bmc log.csv", "журнал.csv"]
