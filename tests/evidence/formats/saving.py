"""Shared by the reading layer's tests. Every text here is synthetic."""

import io
import tarfile
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import openpyxl

from evidence.formats import read_file

TABLE = "metric,value,unit,gpu\ngpu.power,612.5,W,0\ngpu.power,598.25,W,1\n"
TELEMETRY = (
    "timestamp, index, temperature.gpu, power.draw [W]\n"
    "2026/04/07 09:15:00.120, 0, 61, 612.50 W\n"
    "2026/04/07 09:15:00.125, 1, 64, 598.25 W\n"
)
CARDS = (
    "GPU 0: NVIDIA H200 (UUID: GPU-0a1b2c3d-0000-4000-8000-00000000aa00)\n"
    "GPU 1: NVIDIA H200 (UUID: GPU-0a1b2c3d-0000-4000-8000-00000000aa01)\n"
)
BOOT = "[    0.000000] Linux version 6.8.0-31-generic\n[    0.412000] PCI: Using ACPI for IRQ\n"
XID = "[ 9120.331000] NVRM: Xid (PCI:0000:3b:00): 48, pid=811, An uncorrectable double bit error\n"


@contextmanager
def saved(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        yield path


def read(content, **options):
    with saved(content) as path:
        return read_file(path, **options)


def facts(reading, without=()):
    """The observations in a fixed order, without their place in the file."""
    rows = [
        (
            row["metric"],
            tuple(sorted(item for item in row["labels"].items() if item[0] not in without)),
            row["value"],
            row["unit"],
            row.get("time"),
        )
        for row in reading.observations()
    ]
    return sorted(rows, key=repr)


def values(reading, metric=None):
    return [row["value"] for row in reading.observations() if metric in (None, row["metric"])]


def prefixed(prefix, text):
    return "".join(prefix + line for line in io.StringIO(text, newline="\n"))


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def workbook(styles=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, style in (styles or {}).items():
            sheet[cell].number_format = style
    packed = io.BytesIO()
    book.save(packed)
    return packed.getvalue()
