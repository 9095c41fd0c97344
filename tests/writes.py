"""With `--every-write`, fails a run in which some form or writing endpoint never succeeded.

Only requests that a test makes through Django's client count. A journey's server is another
process. Each test's report carries its routes, so parallel workers need to share nothing.
"""

import re

import pytest
from django.contrib import messages
from django.db import connection

#: An SQL statement that changes more than a session or a count of attempts.
CHANGE = re.compile(
    r'(INSERT (OR \w+ )?INTO|UPDATE|DELETE FROM) "(?!django_session|rackproof_attempts)'
)
#: The routes that the present test has written to.
succeeded = set()


def middleware(get_response):
    def record(request):
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return get_response(request)
        changes = []

        def note(execute, sql, *more):
            changes.append(bool(CHANGE.match(sql)))
            return execute(sql, *more)

        with connection.execute_wrapper(note):
            response = get_response(request)
        if request.resolver_match and _is_success(request, response, any(changes)):
            succeeded.add("/" + request.resolver_match.route.rstrip("$"))
        return response

    return record


def _is_success(request, response, has_changed):
    """A refused form also answers 200 or 302."""
    is_refused = (
        response.status_code >= 400
        or "?next=" in response.get("Location", "")
        or b'class="errors"' in getattr(response, "content", b"")
        or any(one.level == messages.ERROR for one in request._messages._queued_messages)
    )
    # Signing out, or confirming a password, changes only the session.
    return not is_refused and (
        has_changed or (response.status_code == 302 and request.session.modified)
    )


@pytest.fixture(autouse=True)
def _report_writes(request):
    succeeded.clear()
    yield
    request.node.user_properties += (("wrote", route) for route in succeeded)


class EveryWrite:
    def __init__(self):
        self._routes = set()

    def pytest_runtest_logreport(self, report):
        self._routes |= {route for key, route in report.user_properties if key == "wrote"}

    def pytest_sessionfinish(self, session):
        # Its models can be imported only once Django is set up.
        from tests.acceptance.test_routes import rules, shape

        written = set(map(shape, self._routes))
        missing = [r.route for r in rules() if r.write != "-" and shape(r.route) not in written]
        if missing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            reporter = session.config.pluginmanager.get_plugin("terminalreporter")
            reporter.line("")
            reporter.section("No test wrote successfully to these routes", red=True)
            reporter.line("\n".join(missing))
