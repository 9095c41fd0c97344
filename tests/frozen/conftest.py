import os
import shutil
import subprocess

import pytest

from tests.frozen.samples import SAMPLES
from tests.portal import ROOT


@pytest.fixture
def run():
    """Runs a command on SQLite, whatever the tests run on."""
    unset = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE", "RACKPROOF_DATA")
    plain = {name: value for name, value in os.environ.items() if name not in unset}
    return lambda *words, **more: subprocess.run(
        words, env=plain | more, cwd=ROOT, capture_output=True, text=True
    )


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def sample(request):
    return request.param


@pytest.fixture
def data(sample, tmp_path):
    shutil.unpack_archive(sample / "data.zip", tmp_path / "data")
    return tmp_path / "data"
