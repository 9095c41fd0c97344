import json

from acceptance.cli import main
from tests.evidence.formats.saving import BOOT, TABLE, saved


def parse(content, *options):
    with saved(content) as path:
        return main(["parse", str(path), *options])


def series(count):
    return "metric,value,step\n" + "".join(f"app.rate,{n},{n}\n" for n in range(count))


def test_json_holds_every_observation(capsys):
    assert parse(series(12_000), "--json") == 0

    printed = json.loads(capsys.readouterr().out)
    assert (printed["format"], printed["warnings"]) == ("measurements", [])
    assert [row["value"] for row in printed["observations"]] == list(range(12_000))


def test_the_table_lists_a_few_values(capsys):
    parse(TABLE)

    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["gpu.power", "gpu=1", "598.25", "W", "3"] in rows


def test_the_table_summarises_a_long_series(capsys):
    parse(series(1001))

    printed = capsys.readouterr().out
    assert "0 to 1000, median 500, of 1,001" in printed
    assert len(printed.splitlines()) < 10


def test_a_quiet_log_says_what_it_shows(capsys):
    parse(BOOT)

    assert "None of these was logged" in capsys.readouterr().out


def test_a_files_text_is_neither_markup_nor_an_escape_code(capsys):
    parse(json.dumps({"metric": "[/bold]:smile:", "value": "\x1b[2J\x9b"}) + "\n")

    printed = capsys.readouterr().out
    assert "[/bold]:smile:" in printed
    assert r"\x1b[2J\x9b" in printed


def test_an_error_names_the_file_the_place_and_the_cause(capsys):
    assert parse("metric,value\na,1,2\n", "--json") == 2

    printed = capsys.readouterr()
    assert printed.out == ""
    assert "upload: Line 2 has 3 cells" in printed.err
