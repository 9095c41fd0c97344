import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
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
