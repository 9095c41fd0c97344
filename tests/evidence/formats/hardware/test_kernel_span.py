"""What a kernel log covers. Synthetic, in the layouts of util-linux, systemd, rsyslog and Talos."""

from datetime import UTC, datetime

import pytest

from evidence.observations import NO_YEAR

QUIET = "nvidia-uvm: Loaded the UVM driver, major device number 508."
BANNER = "Linux version 6.8.0-synthetic (builder@example) #1 SMP"
XID = "NVRM: Xid (PCI:0000:1b:00): 31, pid=77, MMU Fault"


def at(text):
    return datetime.fromisoformat(text)


def journal(*clocks, host="gpu-01", message=QUIET):
    return "".join(f"2026-03-02T{clock}+0000 {host} kernel: {message}\n" for clock in clocks)


def test_a_journal_names_its_host_and_its_ends_but_no_card(parse):
    parsed = parse(
        journal("10:00:05", message="Booting paravirtualized kernel: on bare hardware")
        + journal("10:20:00", message=XID)
        + journal("10:34:50")
    )

    span = parsed.coverage.span
    assert (parsed.coverage.hosts, parsed.cards) == (("gpu-01",), [])
    assert (span.first, span.last) == (at("2026-03-02T10:00:05Z"), at("2026-03-02T10:34:50Z"))
    assert (span.kept_since, span.kept_until, span.uptimes) == (None, None, None)
    assert parsed.values("kernel.xid", node=None) == [31]


def test_a_log_of_several_hosts_ties_each_event_to_its_own(parse):
    parsed = parse(journal("10:00:05") + journal("10:20:00", host="gpu-02", message=XID))

    assert parsed.coverage.hosts == ("gpu-01", "gpu-02")
    assert parsed.values("kernel.xid", node="gpu-02") == [31]


@pytest.mark.parametrize(
    "layout",
    [
        "[{:12.6f}] ",
        "<6>[{:12.6f}] ",
        "kern  :info  : [{:12.6f}] ",
        "[{:12.6f}] gpu-01 kernel: ",
        "Mar  2 10:00:00 gpu-01 kernel: [{:12.6f}] ",
    ],
)
def test_every_lines_uptime_is_stated(parse, layout):
    log = "".join(f"{layout.format(seconds)}{QUIET}\n" for seconds in (8120.5, 0, 9.25))

    assert parse(log).coverage.span.uptimes.tolist() == [8120.5, 0, 9.25]


def test_uptimes_alone_are_no_wall_clock_time(parse):
    span = parse(f"[    0.000000] {BANNER}\n[    9.000000] {QUIET}\n").coverage.span

    assert (span.first, span.last, span.boots) == (None, None, ())


def test_a_boot_shows_by_its_banner_or_by_the_journals_mark(parse):
    log = journal("08:00:00", message=BANNER) + journal("09:00:00")
    log += f"-- Boot {'ab' * 16} --\n" + journal("10:15:00")

    assert parse(log).coverage.span.boots == (at("2026-03-02T08:00Z"), at("2026-03-02T10:15Z"))


def test_syslog_keeps_its_order_over_new_year(parse):
    log = f"Dec 30 21:14:09 gpu-01 kernel: {XID}\nJan  2 09:41:00 gpu-01 kernel: {QUIET}\n"

    span = parse(log).coverage.span

    assert (span.first, span.last) == (
        at(f"{NO_YEAR}-12-30T21:14:09"),
        at(f"{NO_YEAR}-01-02T09:41"),
    )


def test_a_reversed_journal_still_starts_before_it_ends(parse):
    log = f"Mar 02 10:30:00 gpu-01 kernel: {QUIET}\nMar 02 10:00:00 gpu-01 kernel: {QUIET}\n"

    span = parse(log).coverage.span

    assert span.first < span.last


@pytest.mark.parametrize("node", ["", "192.0.2.21: "])
def test_talos_stamps_its_lines_in_utc(parse, node):
    parsed = parse(
        f"{node}kern:  notice: [2026-02-20T07:00:00.412093112Z]: {BANNER}\n"
        f"{node}kern: warning: [2026-02-23T15:41:09.5Z]: {XID}\n"
    )

    assert parsed.one("kernel.xid", message=XID)["time"] == "2026-02-23T15:41:09.500000+00:00"
    assert "kernel.xid" in parsed.watches


@pytest.mark.parametrize(
    ("opening", "since", "until"),
    [
        (
            "-- Logs begin at Mon 2026-03-02 10:27:14 UTC, end at Mon 2026-03-02 10:35:20 UTC. --",
            "2026-03-02T10:27:14Z",
            "2026-03-02T10:35:20Z",
        ),
        (
            "-- Journal begins at Mon 2026-03-02 10:27:14 CST, "
            "ends at Mon 2026-03-02 10:35:20 +05. --",
            "2026-03-02T10:27:14",
            "2026-03-02T10:35:20+05:00",
        ),
        ("-- Logs begin at Mon 2026-03-02 10:27:14 UTC. --", "2026-03-02T10:27:14Z", None),
        ("Notice: journal has been rotated since unit was started.", "2026-03-02T10:28Z", None),
        (
            "$ journalctl -k --since '2026-03-02 10:10' --until=\"2026-03-02 10:40:00 UTC\"",
            "2026-03-02T10:10",
            "2026-03-02T10:40Z",
        ),
        ("$ sudo journalctl -kS @1772445600 -U now", "2026-03-02T10:00Z", None),
        ("$ journalctl -k --since today", "2026-03-02T00:00Z", None),
        ("$ journalctl -k -S '1 hour ago' -U -5min", "2026-03-02T10:28Z", "2026-03-02T10:33Z"),
        ("$ dmesg -S -T", None, None),
    ],
)
def test_a_log_says_what_time_it_was_kept_for(parse, opening, since, until):
    span = parse(f"{opening}\n" + journal("10:28:00", "10:33:00")).coverage.span

    assert (span.kept_since, span.kept_until) == (since and at(since), until and at(until))


def test_the_later_of_the_header_and_the_command_bounds_the_log(parse):
    opening = "$ journalctl -k -S 2026-03-01\n-- Logs begin at Mon 2026-03-02 10:27:14 UTC. --\n"

    span = parse(opening + journal("10:28:00")).coverage.span

    assert span.kept_since == datetime(2026, 3, 2, 10, 27, 14, tzinfo=UTC)


def test_part_of_a_log_with_no_time_to_place_it_is_doubted(parse):
    assert parse(f"$ dmesg --since '5 min ago'\n[ 900.000000] {QUIET}\n").left_out


@pytest.mark.parametrize("gap", ["...", "[...]", "<snip>", "** 12 printk messages dropped **"])
def test_a_gap_in_the_log_is_a_problem(parse, gap):
    parsed = parse(f"[ 1.000000] {QUIET}\n{gap}\n[ 900.000000] pci 0000:01:00.0: waiting...\n")

    assert [problem.line for problem in parsed.left_out] == [2]


def test_a_log_that_stops_inside_any_line_cannot_show_silence(parse):
    parsed = parse(f"[ 1.000000] {QUIET}\n[ 900.000000] NVRM: Xi")

    assert parsed.cut_off
    assert not parsed.watches


def test_messages_that_the_journal_missed_are_an_incident_with_a_time(parse):
    missed = "2026-03-02T10:10:00+0000 gpu-01 systemd-journald[9]: Missed 12 kernel messages\n"

    error = parse(journal("10:00:00") + missed).one("tool.error")

    assert error["time"] == "2026-03-02T10:10:00+00:00"
    assert "message" in error["labels"]
