import pytest

from tests.evidence.inspecting.supplier import Supplier


@pytest.fixture
def supplier(tmp_path):
    return Supplier(tmp_path)
