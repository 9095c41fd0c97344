import pytest

from benchmarks.explanations import is_right, study_of
from benchmarks.simulated_node import FAULTS, Node


@pytest.mark.parametrize("fault", [*FAULTS, None])
def test_a_planted_fault_gets_its_explanation(fault):
    assert is_right(7, fault)


def test_an_outlier_is_tied_to_what_else_happened():
    study = study_of(Node(3, "kernel_pause", seconds=600))

    meanwhile = [words for outlier in study.outliers for words in outlier.meanwhile]
    assert "Xid 119: The card's system processor did not answer the driver in time" in meanwhile
