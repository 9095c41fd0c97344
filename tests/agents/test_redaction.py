import random
from pathlib import Path

import pytest

from rackproof_agent.keeper import Keeper, Stream
from rackproof_agent.redaction import Filter

SAMPLES = Path(__file__).parents[1] / "evidence/formats/samples"
SECRET = "Zx9" + "q7" * 16


@pytest.mark.parametrize(
    "line",
    [
        "password: {}",
        '"api_key": "{}",',
        "HF_TOKEN={}",
        "AWS_SECRET_ACCESS_KEY={}",
        "Authorization: Bearer {}",
        "git clone https://ci:{}@git.example/x",
        "train.py --hf-token {} --steps 5",
        "ipmitool -H bmc -U admin -P {} sdr",
        "using hf_{} for the download",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_a_secret_is_taken_out(line):
    clean = Filter().text(line.format(SECRET) + "\nrate 12.5\n")

    assert SECRET not in clean
    assert clean.endswith("\nrate 12.5\n")


@pytest.mark.parametrize(
    "line",
    [
        "Time per output token: 12.345678ms",
        "max_tokens=1000000000 tokens_per_second: 11840.25",
        "eos_token: <|endoftext|>",
        "time_to_first_token=1.2345e-02",
        "DCGM diagnostics: Pass: 12345678",
    ],
)
def test_a_result_is_left_alone(line):
    assert Filter().text(line) == line


def test_no_tools_sample_is_changed():
    samples = [path for path in SAMPLES.rglob("*") if path.is_file()]
    texts = {path.name: path.read_text(errors="replace") for path in samples}

    assert len(texts) > 40
    assert [name for name, text in texts.items() if Filter().text(text) != text] == []


@pytest.mark.parametrize(
    ("pattern", "line", "clean"),
    [
        (r"Acme \w+", "for Acme Corp: 12.5 GB/s", "for [redacted]: 12.5 GB/s"),
        (r"10\.0\.\d+\.\d+", "host 10.0.3.17 ran at 10.0", "host [redacted] ran at 10.0"),
        (r"\d+", "rate 412.5 GB/s", "rate 412.5 GB/s"),
        (r"GPU 3.*", "GPU 3: FAULTY", "[redacted] 3: FAULTY"),
        (
            r"NVRM.*",
            "NVRM: Xid (PCI:0000:1b:00): 79, x",
            "NVRM: Xid (PCI:0000:1b:00): 79, [redacted]",
        ),
    ],
)
def test_a_users_pattern_cannot_remove_a_number_or_a_failure(pattern, line, clean):
    assert Filter([pattern]).text(line) == clean


def test_it_does_not_matter_how_output_is_split(tmp_path):
    text = f"step 1\rstep 2\r\ntoken={SECRET}\n".encode() * 50 + b"no newline"
    chance, keeper = random.Random(4), Keeper(tmp_path / "run", tmp_path / "own", Filter())

    with Stream(keeper, "log") as stream:
        cuts = sorted(chance.sample(range(len(text)), 200))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            stream.write(text[start:end])

    assert (tmp_path / "run/log").read_bytes() == text.replace(SECRET.encode(), b"[redacted]")
    assert (tmp_path / "own/log").read_bytes() == text
