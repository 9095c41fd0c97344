import pytest


@pytest.fixture
def own_files(settings, tmp_path):
    """A storage without the files of earlier tests."""
    default = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
    settings.STORAGES = settings.STORAGES | {"default": default}
