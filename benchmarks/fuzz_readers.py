"""Damages sample files at random, and reports every reader that crashes or stalls on one.

    python benchmarks/fuzz_readers.py [FOLDER ...] [--seconds 300] [--seed 1] [--keep FOLDER]

`read_file` turns a reader's crash into an ordinary refusal and logs it; this listens to that log.
The exit status is 1 if anything was found.
"""

import argparse
import bz2
import gzip
import io
import logging
import lzma
import random
import re
import signal
import sys
import tarfile
import tempfile
import time
import traceback
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType

import openpyxl

from evidence.errors import UnreadableOutput
from evidence.formats import FORMATS, raw_lines, read_file
from evidence.formats.containers import is_container
from evidence.formats.overview import overview
from evidence.formats.streams import zstd

SAMPLES = Path(__file__).parents[1] / "tests/evidence/formats/samples"
#: A run of this length takes milliseconds in linear time, and many seconds in quadratic.
RUN = 60_000
STALL_SECONDS = 3
ODD_CELLS = (
    *("", " ", "-", "0", "-1", "N/A", "nan", "inf", "1e999", "9" * 400, "9" * 5000, "1.2.3", "1,5"),
    *("٣", "²", "é", "\t", "\r", "\0", '"', "|", ":", "\\", "\\ud800", "[]", "{}", "null", "true"),
    *('"text"', "[[1]]", '{"a": {}}', "0000-00-00", "9999-12-31T23:59:59-23:59", "99:99:99"),
)
_TOKEN = re.compile(r'"[^"\n]*"|[\d.]+|[A-Za-z_]+|[ \t]+|.')


class Stall(BaseException):
    """Not an Exception, so that nothing in the readers can swallow it."""


def damaged(text: str, others: list[str], dice: random.Random) -> str:
    lines = text.split("\n")[:400]
    for _ in range(dice.choice((1, 1, 2, 4, 12))):
        at = dice.randrange(len(lines))
        tokens = _TOKEN.findall(lines[at][:5000]) or [""]
        spot = dice.randrange(len(tokens))
        match dice.randrange(10):
            case 0:
                lines[at : at + dice.choice((1, 5))] = [""]
            case 1:
                lines.insert(dice.randrange(len(lines)), lines[at])
            case 2:
                lines.insert(at, dice.choice(dice.choice(others).split("\n")))
            case 3:
                lines[at] = "".join(tokens[:spot])
            case 4 | 5:
                piece = "".join(tokens[spot : spot + dice.choice((1, 1, 2, 3, 6))]) or " "
                rest = dice.choice((tokens[spot:], ["!"]))
                lines[at] = "".join([*tokens[:spot], piece * (RUN // len(piece)), *rest])
            case 6:
                lines[at] += f"\n{lines[at][:40]}" * 2000
            case _:
                tokens[spot] = dice.choice(ODD_CELLS)
                lines[at] = "".join(tokens)
    text = "\n".join(lines)
    return text[: dice.randrange(len(text) + 1)] if dice.random() < 0.2 else text


def _zip(data: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("r1/out", data)
    return packed.getvalue()


def _tar(data: bytes) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        entry = tarfile.TarInfo("r1/" + "long" * 40)
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue().rstrip(b"\0") + bytes(1536)


def _workbook(data: bytes) -> bytes:
    book, packed = openpyxl.Workbook(), io.BytesIO()
    for line in data.decode().splitlines()[:9]:
        book.worksheets[0].append(re.sub(r"[^ -~]", "", line).split(","))
    book.save(packed)
    return packed.getvalue()


PACKERS: tuple[Callable[[bytes], bytes], ...] = (
    *(gzip.compress, bz2.compress, lzma.compress, zstd.compress, _zip, _tar, _workbook),
    lambda data: gzip.compress(_tar(data)),
    lambda data: data.decode().encode("utf-16"),
)


def damaged_bytes(text: str, dice: random.Random) -> bytes:
    data = bytearray(dice.choice(PACKERS)(text[:600].encode()))
    for _ in range(dice.choice((1, 2, 8))):
        data[dice.randrange(len(data))] = dice.choice((0, 255, dice.randrange(256)))
    return bytes(data[: dice.randrange(len(data))] if dice.random() < 0.2 else data)


class Crashes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.errors.append(record.exc_info[1])


def try_reading(path: Path, format: str | None) -> None:
    is_container(path)
    with suppress(UnreadableOutput):
        raw_lines(path, first=1, count=5)
    with suppress(UnreadableOutput):
        reading = read_file(path, format=format)
        for output in reading.outputs:
            list(overview(output))
        for _ in zip(range(1000), reading.observations(), strict=False):
            pass


def place_of(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "evidence" in f.filename]
    return f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"


def stall(number: int, frame: FrameType | None) -> None:
    raise Stall


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, default=[SAMPLES], metavar="FOLDER")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="save the inputs that found something here")
    options = parser.parse_args()
    files = sorted(path for folder in options.folders for path in folder.glob("*/*"))
    files = [path for path in files if not path.name.endswith(".expect.json")]
    texts = [path.read_bytes().decode(errors="replace") for path in files]
    crashes = Crashes()
    logging.getLogger("evidence.formats").addHandler(crashes)
    logging.getLogger("evidence.formats").setLevel(logging.INFO)
    signal.signal(signal.SIGVTALRM, stall)
    dice = random.Random(options.seed)
    found: set[str] = set()
    count, deadline = 0, time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        while time.monotonic() < deadline:
            count += 1
            sample, text = dice.choice(list(zip(files, texts, strict=True)))
            is_packed = dice.random() < 0.1
            data = damaged_bytes(text, dice) if is_packed else damaged(text, texts, dice).encode()
            path.write_bytes(data)
            own = sample.parent.name if sample.parent.name in FORMATS else None
            format = dice.choice((None, own, own, own, dice.choice(list(FORMATS))))
            signal.setitimer(signal.ITIMER_VIRTUAL, STALL_SECONDS)
            try:
                try_reading(path, format)
            except (Exception, Stall) as error:
                crashes.errors.append(error)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            while crashes.errors:
                if (place := place_of(fault := crashes.errors.pop())) not in found:
                    found.add(place)
                    print(f"Input {count}, {sample.name} as {format}: {place}: {str(fault)[:80]}")
                    if options.keep:
                        (options.keep / str(count)).write_bytes(data)
    print(f"{count:,} inputs, {len(found)} faults")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
