import numpy as np
import pytest

from benchmarks.explanations import is_right, summary_of
from benchmarks.simulated_node import FAULTS, Node
from evidence.measuring.timeline import Line
from evidence.views.pictures.telemetry import _Axis
from evidence.views.traces import Trace, thinned


@pytest.mark.parametrize("fault", [*FAULTS, None])
def test_a_planted_fault_gets_its_explanation(fault):
    assert is_right(7, fault)


def test_an_outlier_is_tied_to_what_else_happened():
    summary = summary_of(Node(3, "kernel_pause", seconds=600))

    meanwhile = [words for outlier in summary.outliers for words in outlier.meanwhile]
    assert "Xid 119: The card's system processor did not answer the driver in time" in meanwhile


def test_thinning_a_day_keeps_a_dip_of_one_second():
    seconds = np.arange(86_400.0)
    line = Line(seconds, np.where(seconds == 50_001, 900.0, 1980.0))

    trace = thinned(line, Trace("gpu.sm_clock", "n1", None, step=48), 1800)

    assert min(column[1] for column in _Axis(0, 86_400, 0, (), 200).extremes(trace)) == 900
