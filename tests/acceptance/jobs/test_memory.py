import threading
from itertools import count

import pytest

from acceptance.jobs import memory


def test_large_work_waits_for_large_work_and_small_work_does_not():
    done = []

    def work(is_large):
        with memory.alone_if(is_large):
            done.append(is_large)

    large, small = (threading.Thread(target=work, args=[is_large]) for is_large in (True, False))
    with memory.alone_if(True):
        large.start()
        small.start()
        small.join()
        large.join(0.05)
        assert done == [False]
    large.join()

    assert done == [False, True]


@pytest.mark.parametrize(("cpu_seconds", "times"), [(1, 0), (4, 1)])
def test_large_work_gives_its_memory_back_once_if_it_computed_for_long(
    monkeypatch, cpu_seconds, times
):
    given_back = []
    monkeypatch.setattr(memory, "thread_time", count(step=cpu_seconds).__next__)
    monkeypatch.setattr(memory, "_give_back", lambda: given_back.append(True))

    with memory.alone_if(True):
        assert not given_back

    assert len(given_back) == times
