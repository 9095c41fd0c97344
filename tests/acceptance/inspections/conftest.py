import pytest

from tests.acceptance.parties import browser_of, organisation


@pytest.fixture
def buyer(db):
    return organisation("buyer")


@pytest.fixture
def page(buyer):
    return browser_of(buyer)
