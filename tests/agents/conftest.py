import pytest

from tests.evidence.bench import Bench


@pytest.fixture
def judge(tmp_path):
    """The verdict and reasons of `rackproof check` on one requirement over a node's runs."""
    benches = []

    def judge(node, metric, *, nodes="n1", gpus=8, stage=(), **rule):
        bench = Bench(tmp_path / f"bench-{len(benches)}")
        benches.append(bench)
        bench.runs = node.out
        bench.system(nodes, gpus)
        bench.stage(**dict(stage))
        bench.require(metric, **rule)
        judge.evaluation = bench.check()
        judge.result = judge.evaluation.requirements[0]
        return bench.outcome()

    return judge
