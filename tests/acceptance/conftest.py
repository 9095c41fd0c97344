import email.policy
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiosmtpd.controller import Controller
from django.db import connection

from tests.acceptance.parties import Parties


@pytest.fixture
def parties(db):
    """A trial that both parties have joined, with no plan yet."""
    return Parties()


@pytest.fixture
def agreed(parties):
    """The same with its plan signed."""
    parties.agree()
    return parties


@pytest.fixture
def at_once(transactional_db):
    """Runs calls in threads released together. Gives what each returned or raised."""

    def run(*calls):
        start = threading.Barrier(len(calls))

        def attempt(call):
            start.wait()
            try:
                return call()
            except Exception as error:
                return error
            finally:
                connection.close()

        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(attempt, calls))

    return run


@pytest.fixture
def inbox(settings):
    received = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Controller(Handler(), "127.0.0.1", port, ready_timeout=60)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
    yield received
    server.stop()


@pytest.fixture(autouse=True)
def _own_files(settings, tmp_path_factory):
    """A storage without the files that earlier tests left or damaged."""
    location = tmp_path_factory.mktemp(f"files-{uuid.uuid4().hex}", numbered=False)
    default = settings.STORAGES["default"] | {"OPTIONS": {"location": location}}
    settings.STORAGES = settings.STORAGES | {"default": default}
