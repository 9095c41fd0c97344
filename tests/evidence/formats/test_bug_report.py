import gzip

from tests.evidence.formats.saving import read
from tests.evidence.sorting.deliveries import XID, Server

RULE = "_" * 44
REPORT = Server(1, "hgx-01").bug_report(XID)


def with_section(section):
    return REPORT.replace(f"{RULE}\n\ndmesg:", f"{RULE}\n\n{section}\n{RULE}\n\ndmesg:")


def test_each_section_is_an_output_of_the_host_with_the_files_own_lines():
    # The script compresses each section apart.
    packed = b"".join(gzip.compress(line.encode()) for line in REPORT.splitlines(keepends=True))
    reading = read(packed)

    assert [(one.format, one.coverage.hosts) for one in reading.outputs] == [
        (format, ("hgx-01",)) for format in ("kernel-log", "nvidia-smi-csv", "ibstat")
    ]
    (line,) = (row["line"] for row in reading.observations() if row["metric"] == "kernel.xid")
    assert XID in REPORT.splitlines()[line - 1]
    assert not reading.warnings


def test_the_search_of_earlier_logs_shows_events_but_not_their_absence():
    scan = "Scanning kernel log files for NVIDIA kernel messages:\n\n  journalctl -b -1:\n"
    searched, whole, *_ = read(
        with_section(f"{scan}Sep 13 08:00:00 hgx-01 kernel: {XID}\n")
    ).outputs

    assert "kernel.xid" in {batch.metric for batch in searched.batches}
    assert not searched.watches
    assert "kernel.xid" in whole.watches


def test_what_it_says_of_other_machines_or_of_software_is_not_read():
    others = "/usr/sbin/iblinkinfo -C mlx5_0\n\nibwarn: failed\n"
    installer = f"*** /var/log/nvidia-installer.log\n-> Kernel messages:\n[ 1.000000] {XID}\n"

    assert len(read(with_section(f"{others}{RULE}\n\n{installer}"))) == len(read(REPORT))


def test_a_report_that_stops_early_is_damaged():
    reading = read(REPORT[: REPORT.index("/usr/sbin/ibstat")])

    assert "later sections are missing" in reading.damaged[0]
    assert len(reading.outputs) == 2


def test_reports_that_were_joined_keep_their_hosts():
    reading = read(REPORT + Server(2, "hgx-02").bug_report())

    assert [one.coverage.hosts for one in reading.outputs] == [("hgx-01",)] * 3 + [("hgx-02",)] * 3
