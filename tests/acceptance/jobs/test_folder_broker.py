from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

import pytest
from kombu import Connection

from acceptance.jobs.folder_broker import Transport


@pytest.fixture
def connect(tmp_path):
    return lambda: Connection(transport=Transport, transport_options={"folder": str(tmp_path)})


def test_no_worker_sees_half_a_message_or_one_that_another_took(connect):
    sent = [{"number": number, "filler": "x" * 200_000} for number in range(100)]

    def receive():
        taken = []
        with connect() as connection, connection.SimpleQueue("work", no_ack=True) as queue:
            while True:
                was_sending = not sender.done()
                with suppress(Empty):
                    taken.append(queue.get_nowait().payload["number"])
                    continue
                if not was_sending:
                    return taken

    def send():
        with connect() as connection, connection.SimpleQueue("work") as queue:
            for message in sent:
                queue.put(message)

    with ThreadPoolExecutor(3) as pool:
        sender = pool.submit(send)
        workers = [pool.submit(receive) for _ in range(2)]

    assert sorted(number for worker in workers for number in worker.result()) == list(range(100))


def test_a_message_that_a_power_cut_emptied_is_dropped(connect, tmp_path):
    (tmp_path / "0_cut.work.msg").touch()

    with connect() as connection, connection.SimpleQueue("work", no_ack=True) as queue:
        queue.put("whole")
        assert queue.get_nowait().payload == "whole"

    assert list(tmp_path.iterdir()) == []
