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


COVERING = (
    "time,host,gpu,metric,value,status\n"
    "2026-04-17T09:15:00Z,gpu-01,0,app.rate,5,ok\n"
    "2026-04-17T09:16:00Z,gpu-01,1,app.rate,6,failed\n"
)


def test_json_says_what_each_output_covers(capsys):
    parse(COVERING, "--json")

    (output,) = json.loads(capsys.readouterr().out)["outputs"]
    assert (output["hosts"], output["ending"]) == (["gpu-01"], "open")
    assert [card["gpu"] for card in output["cards"]] == ["0", "1"]
    assert output["span"]["last"] == "2026-04-17T09:16:00+00:00"
    assert [(one["severity"], one["line"]) for one in output["problems"]] == [("failed", 3)]


def test_people_are_told_what_each_output_covers(capsys):
    parse(COVERING)

    assert capsys.readouterr().out.splitlines()[1:6] == [
        "Hosts: gpu-01",
        "Cards: 0 on gpu-01, 1 on gpu-01",
        "Span: 2026-04-17T09:15:00+00:00 to 2026-04-17T09:16:00+00:00",
        "Ending: no closing line, and no sign of a cut",
        "Failure, line 3, host=gpu-01, gpu=1: its status is failed",
    ]


def test_a_series_of_flags_is_counted(capsys):
    parse("step,gpu.clock_event\n" + "1,false\n" * 30 + "2,true\n")

    assert "false ×30, true ×1" in capsys.readouterr().out
