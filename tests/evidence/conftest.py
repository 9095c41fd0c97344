import copy

import pytest

from tests.evidence.bench import Bench
from tests.evidence.searches import ALL, PLAN


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def cluster(bench):
    """The eight nodes of `searches.py`."""
    bench.plan = copy.deepcopy(PLAN)
    bench.whole = lambda files, **fields: bench.run(files, stage="fabric", nodes=ALL, **fields)
    bench.test = lambda nodes, files, **fields: bench.run(
        files, stage="fabric", nodes=nodes, diagnosis=True, **fields
    )
    return bench
