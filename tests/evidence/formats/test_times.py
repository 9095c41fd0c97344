import pytest

from evidence.formats.times import date_order, parse_time


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-02T14:05:00+05:00", "2026-03-02T14:05:00+05:00"),
        ("2026-03-02t14:05:00z", "2026-03-02T14:05:00+00:00"),
        ("2026-03-02 14:05:00 +0500", "2026-03-02T14:05:00+05:00"),
        ("2026-03-02 14:05:00 -03:30", "2026-03-02T14:05:00-03:30"),
        ("2026-03-02 14:05 UTC+5", "2026-03-02T14:05:00+05:00"),
        ("2026-03-02 14:05:00 UTC", "2026-03-02T14:05:00+00:00"),
        ("2026-03-02 14:05:00 +0100 CET", "2026-03-02T14:05:00+01:00"),
        ("2026-07-02 14:05 Europe/Berlin", "2026-07-02T14:05:00+02:00"),
        ("2026-03-02 14:05:00,25", "2026-03-02T14:05:00.250000"),
        ("2026-03-02T14:05:00.123456789Z", "2026-03-02T14:05:00.123456+00:00"),
        ("2026/03/02 14:05:00.120", "2026-03-02T14:05:00.120000"),
        ("2026-3-2 4:05", "2026-03-02T04:05:00"),
        ("2026年3月2日 14:05", "2026-03-02T14:05:00"),
        ("20260302T140500Z", "2026-03-02T14:05:00+00:00"),
        ("02.03.2026 14:05", "2026-03-02T14:05:00"),
        ("25/03/2026 14:05", "2026-03-25T14:05:00"),
        ("3/25/26 2:05 PM", "2026-03-25T14:05:00"),
        ("3/3/2026 12:05 a.m.", "2026-03-03T00:05:00"),
        ("02-Mar-26 14:05", "2026-03-02T14:05:00"),
        ("Monday, March 2nd, 2026 at 2pm", "2026-03-02T14:00:00"),
        ("Mon Mar  2 14:05:00 2026", "2026-03-02T14:05:00"),
        ("Mon Mar  2 14:05:00 PST 2026", "2026-03-02T14:05:00-08:00"),
        ("Mon, 02 Mar 2026 14:05:00 GMT", "2026-03-02T14:05:00+00:00"),
        ("14:05 Oct 2 2026", "2026-10-02T14:05:00"),
        ("2 March 2026", "2026-03-02T00:00:00"),
        ("1772460300", "2026-03-02T14:05:00+00:00"),
        ("1772460300250", "2026-03-02T14:05:00.250000+00:00"),
    ],
)
def test_reads_every_unambiguous_spelling(text, expected):
    assert parse_time(text).isoformat() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026 10:00", "1 February or 2 January"),
        ("46083.5", "day number"),
        ("02-03-26 10:00", "year could be first or last"),
        ("2026-03-02 10:00 CST", "CST does not name one time zone"),
    ],
)
def test_names_an_ambiguity(text, cause):
    with pytest.raises(ValueError, match=f"ambiguous.*{cause}"):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "10:00", "Mar 2 10:00:00", "2026-02-30", "2026-03-02 25:00", "0/0/2026"),
        *("2026-03-02 10:00 Mars/Olympus", "2026-03-02 10:00 +25:00", "soon", "9" * 200),
    ],
)
def test_refuses_what_is_no_moment(text):
    with pytest.raises(ValueError, match="is not a date and time"):
        parse_time(text)


def test_one_clear_date_settles_its_column():
    order = date_order(["01/02/2026 10:00", "13/02/2026 10:00"])

    assert parse_time("01/02/2026", order=order).month == 2
    assert date_order(["13/02/2026", "02/13/2026"]) is None
