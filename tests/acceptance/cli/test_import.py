import json

import pytest

from acceptance.cli import main

RULES = r"""
superbench:
  rules:
    launch: {function: variance, criteria: "lambda x:x>0.05", metrics: ['launch/time:\d+']}
    memory: {function: variance, criteria: "lambda x:x<-0.05", metrics: ['mem/.*_bw']}
    failure: {function: value, criteria: "lambda x:x>0", metrics: [mem/return_code]}
"""


@pytest.fixture
def imported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def imported(files, *options):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        if main(["import", next(iter(files)), "--out", "out", *options]):
            return capsys.readouterr().err
        capsys.readouterr()
        main(["check", "out/plan.yaml", "out/runs", "--json", "--html", "page.html"])
        return json.loads(capsys.readouterr().out)["nodes"]

    return imported


def superbench(rules=RULES):
    good = {"launch/time:0": 2.1, "launch/time:1": 2, "mem/h2d_bw": 19, "mem/return_code": 0}
    nodes = {
        "a": good,
        "b": good | {"launch/time:1": 2.11},
        "c": {key: value for key, value in good.items() if key != "mem/h2d_bw"},
    }
    results = "".join(json.dumps({"node": node, **own}) + "\n" for node, own in nodes.items())
    baseline = json.dumps({"launch/time": 2, "mem/h2d_bw": 20})
    return {"results.jsonl": results, "rules.yaml": rules, "baseline.json": baseline}


def test_superbench_rules_and_baseline_become_a_plan(imported):
    verdicts = imported(superbench(), "--rules", "rules.yaml", "--reference", "baseline.json")

    assert verdicts == {"a": "pass", "b": "fail", "c": "insufficient"}


def test_a_criterion_that_is_not_one_comparison_is_refused_and_never_run(imported, tmp_path):
    files = superbench(RULES.replace("x>0.05", "open('ran','w')"))

    assert "rule launch is not a plain" in imported(files, "--rules", "rules.yaml")
    assert not (tmp_path / "ran").exists()


def test_a_reframe_report_is_a_run_of_its_nodes(imported):
    cases = [
        {
            "name": "Stream",
            "unique_name": f"Stream_{node}",
            "result": "success",
            "job_nodelist": [node],
            "perfvalues": {"c:p:triad": [value, 0, None, None, "GB/s"]},
        }
        for node, value in (("a", 200), ("b", 201), ("c", 150))
    ]
    report = {"session_info": {"data_version": "4.0"}, "runs": [{"testcases": cases}]}

    assert imported({"report.json": json.dumps(report)}) == {"a": "pass", "b": "pass", "c": "fail"}


def test_a_table_of_cards_shows_its_slow_one_with_its_temperature(imported, tmp_path):
    rows = [
        f"c1;{n // 2};{n % 2};{'13,5' if n == 5 else 10};{88 if n == 5 else 60}" for n in range(8)
    ]
    files = {"t.csv": "\n".join(["Cabinet;Node;Device;Perf;Temp", *rows])}

    verdicts = imported(files, "--value", "perf", "--unit", "ms", "--lower-is-better")

    assert [node for node, own in verdicts.items() if own != "pass"] == ["c1-2"]
    assert "88 °C" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("node,perf\na,1\n", [], "say with --value which of node and perf"),
        ("node,perf\na,1\n", ["--value", "pref"], "Did you mean `perf`?"),
        ("box,perf\na,1\n", ["--value", "perf"], "--column node=NAME"),
        ("node,perf\na,1,5\n", ["--value", "perf"], "line 2 does not have"),
        ('nodes,perf\na,1\n"a,b",2\n', ["--value", "perf"], "one node, or each row a pair"),
    ],
)
def test_a_table_that_cannot_be_placed_is_refused(imported, tmp_path, text, options, message):
    assert message in imported({"t.csv": text}, *options)
    assert not (tmp_path / "out").exists()


def test_a_title_and_a_row_of_totals_are_no_results(imported):
    text = "sep=;\nPerf, by node\n\nnode;time\na;10\nb;10\nc;10\nTotal;30\n"

    assert imported({"t.csv": text}, "--value", "time") == dict.fromkeys("abc", "pass")
