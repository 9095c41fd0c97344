"""A slow stage, narrowed down by real agents and a portal."""

from tests.agents.test_searching import PLAN
from tests.launchers.machines import bare
from tests.launchers.sshd import sshd

#: A stand-in, whose rate is halved by n3.
ALL_REDUCE = """
case $RACKPROOF_NODES in *n3*) rate=200;; *) rate=400;; esac
echo '# nThread 1 nGpus 1 minBytes 8589934592 maxBytes 8589934592 step: 2(factor) validation: 1'
rank=0; IFS=,
for host in $RACKPROOF_NODES; do
  echo "#  Rank $rank Group  0 Pid $$ on $host device  0 [0x18] NVIDIA H100"; rank=$((rank + 1))
done
echo '#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong'
echo "8589934592 2147483648 float sum -1 $$ $rate $rate 0 $$ $rate $rate 0"
echo '# Out of bounds values : 0 OK'
echo "# Avg bus bandwidth    : $rate"
"""
CONCLUSION = "The search points to n3. The other 2 servers did well together."


def test_a_slow_node_is_found_and_its_stage_still_fails(new_trial, login, new_node, tmp_path):
    trial = new_trial(PLAN.replace("n[1-4]", "n[1-3]"))
    nodes = {f"n{n}": bare(new_node(f"n{n}", cards=1, first=n), mpi=False) for n in range(1, 4)}
    for node in nodes.values():
        node.tool("all_reduce_perf", ALL_REDUCE)
    with sshd(tmp_path / "sshd", nodes) as settings:
        command = ("fan-out", "--via=ssh", f"--ssh=-F {settings}", "--digest", trial.digest)

        first = login.start(*command, "--stage=fabric", "--pass-on=--idle=0")
        assert first.wait(900) == 0, first.said()
        again = login.agent(*command, "--search-only", "--stage=fabric")

    assert CONCLUSION in first.said()
    assert CONCLUSION in again.said()
    verdict = trial.verdict()
    assert (verdict["verdict"], verdict["searches"][0]["sentence"]) == ("fail", CONCLUSION)
    assert [run["state"] for run in verdict["runs"]] == ["valid"] + ["diagnosis"] * 4
    assert verdict["requirements"][0]["reasons"] == ["unrepaired_culprit"]
