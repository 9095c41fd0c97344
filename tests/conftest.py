import gc
import os
import shutil

import pytest
from django.db import connection
from django.db.backends.base.operations import BaseDatabaseOperations
from playwright.sync_api import sync_playwright

from acceptance.common.middleware import serving
from acceptance.common.tuning import tune
from acceptance.jobs import services as jobs
from acceptance.jobs import waiting
from tests.agents.fixtures import driver, new_node, node  # noqa: F401
from tests.heavy_work import _no_heavy_work_in_requests  # noqa: F401
from tests.template_variables import undefined_variables  # noqa: F401
from tests.whole_evaluations import whole_evaluations  # noqa: F401
from tests.writes import EveryWrite, _report_writes  # noqa: F401


def pytest_addoption(parser):
    words = "fail unless each form and writing route succeeded once; for the whole suite"
    parser.addoption("--every-write", action="store_true", help=words)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and test


def pytest_configure(config):
    tune()
    if config.getoption("every_write") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(EveryWrite())


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_append_only_triggers():
    """Django empties the tables between tests, which the product's triggers refuse."""
    flush = BaseDatabaseOperations.execute_sql_flush

    def flush_around(operations, statements):
        if connection.vendor == "postgresql":
            flush(operations, ["SET LOCAL session_replication_role = replica", *statements])
            return
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%ABORT%'"
            )
            triggers = cursor.fetchall()
        drops = [f"DROP TRIGGER {name}" for name, _ in triggers]
        flush(operations, [*drops, *statements, *(sql for _, sql in triggers)])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", flush_around)
        yield


@pytest.fixture(autouse=True)
def _a_worker_for_requests_that_wait(monkeypatch):
    """Django's test client has no worker beside it, so the job is done while the request waits."""

    def work(name, subjects, seconds):
        before = serving.set(False)
        for subject in subjects:
            jobs.run(name, subject)
        serving.reset(before)

    monkeypatch.setattr(waiting, "wait_for", work)


@pytest.fixture
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    assert path, "Install Chromium, or name it in CHROMIUM."
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=offline)
        yield browser
        browser.close()


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
