import pytest

from tests.acceptance.fleet.watched import Watched


@pytest.fixture
def watched(db, settings):
    settings.EMAIL_HOST = "mail.invalid"
    return Watched()
