import pytest

from tests.cluster.cluster import Cluster


@pytest.fixture
def new_cluster(tmp_path, driver):
    clusters = []

    def new_cluster(hardware, link_layer, faults):
        clusters.append(
            Cluster(tmp_path / str(len(clusters)), driver, hardware, link_layer, faults)
        )
        return clusters[-1]

    yield new_cluster
    for cluster in clusters:
        cluster.close()
