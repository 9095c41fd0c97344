import json
from pathlib import Path

from acceptance.cli import main
from evidence.formats import FORMATS
from evidence.metrics import METRICS


def test_json_lists_every_format_with_its_command_and_metrics(capsys):
    assert main(["formats", "--json"]) == 0

    listed = {entry["id"]: entry for entry in json.loads(capsys.readouterr().out)["formats"]}
    assert listed.keys() == FORMATS.keys()
    assert all(entry["command"] for entry in listed.values())
    assert "kernel.xid" in listed["kernel-log"]["metrics"]


def test_a_command_is_printed_on_one_line_so_that_it_can_be_copied(capsys):
    main(["formats"])

    assert f"Command: {FORMATS['nvidia-smi-csv'].command}\n" in capsys.readouterr().out


def test_the_manuals_page_is_current(capsys):
    main(["formats", "--markdown"])

    page = Path(__file__).parents[3] / "docs" / "formats.md"
    advice = "Run: rackproof formats --markdown > docs/formats.md"
    assert page.read_text(encoding="utf-8") == capsys.readouterr().out, advice


def test_the_manuals_page_explains_every_metric(capsys):
    main(["formats", "--markdown"])

    page = capsys.readouterr().out
    assert [name for name in METRICS if f"| `{name}` | " not in page] == []
    assert {name for format in FORMATS.values() for name in format.metrics} <= METRICS.keys()
