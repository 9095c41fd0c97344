import threading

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
