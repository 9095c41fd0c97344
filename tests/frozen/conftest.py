import os
import shutil
import subprocess

import pytest

from tests.frozen.samples import SAMPLES
from tests.portal import RACKPROOF, ROOT


@pytest.fixture(scope="session")
def run():
    """Runs a command on SQLite, whatever the tests run on."""
    unset = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE", "RACKPROOF_DATA")
    plain = {name: value for name, value in os.environ.items() if name not in unset}
    return lambda *words, **more: subprocess.run(
        words, env=plain | more, cwd=ROOT, capture_output=True, text=True
    )


@pytest.fixture(scope="session", params=SAMPLES, ids=lambda sample: sample.name)
def sample(request):
    return request.param


@pytest.fixture(scope="session")
def _upgraded(run, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.unpack_archive(sample / "data.zip", folder)
    done = run(RACKPROOF, "migrate", "--data", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def data(_upgraded, tmp_path):
    """The sample's data folder after `rackproof migrate`."""
    return shutil.copytree(_upgraded, tmp_path / "data")
