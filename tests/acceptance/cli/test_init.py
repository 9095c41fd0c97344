import pytest

from acceptance.cli import main
from evidence.plan import parse_plan
from rackproof_agent.signed_plan import SignedPlan

CABLES = "Node;Port;Switch;Switch port\r\ngpu-01;mlx5_0;leaf-1;7\r\n"


def test_it_prints_a_whole_plan_and_says_how_long_that_takes(capsys):
    assert main(["init", "HGX-H100", "--nodes", "gpu-[01-16]", "--fabric", "RoCE"]) == 0

    printed = capsys.readouterr()
    plan = parse_plan(printed.out)
    assert plan.system.nodes.count == 16
    assert "RoCE" in plan.description
    assert "It takes about" in printed.err


def test_it_takes_in_a_cable_list(capsys, tmp_path):
    (cables := tmp_path / "cables.csv").write_text(CABLES, encoding="utf-8-sig")

    assert main(["init", "hgx-h100", "--nodes", "gpu-[01-02]", "--cables", str(cables)]) == 0

    assert len(parse_plan(capsys.readouterr().out).system.cable_list) == 1


def test_the_agent_reads_its_json(capsys):
    assert main(["init", "hgx-h100", "--json"]) == 0

    assert next(iter(SignedPlan(capsys.readouterr().out.encode()).stages)) == "inventory"


def test_without_a_name_it_lists_them(capsys):
    assert main(["init"]) == 0

    assert {"gb200-nvl72", "mi355x", "cloud-trial"} <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("h100", "hgx-h100"),
        ("hgx-h100 --nodes gpu-[01-", "--nodes"),
        ("cluster --fabric roce", "is a starter"),
        ("hgx-h100 --cables cables.csv", "--nodes"),
        ("hgx-h100 --nodes a,b --cables absent.csv", "absent.csv: No such file"),
    ],
)
def test_a_slip_is_refused_with_its_cause(capsys, arguments, cause):
    assert main(["init", *arguments.split()]) == 2

    printed = capsys.readouterr()
    assert not printed.out
    assert cause in printed.err
