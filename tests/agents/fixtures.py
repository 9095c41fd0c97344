import pytest

from tests.agents.node import Node, build_driver


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def new_node(tmp_path, driver):
    nodes = []

    def new_node(name="n1", driver=driver, **settings):
        nodes.append(Node(tmp_path / f"{name}-{len(nodes)}", driver, name, **settings))
        return nodes[-1]

    yield new_node
    for node in nodes:
        node.close()


@pytest.fixture
def node(new_node):
    return new_node()
