"""With `--every-write`, fails a run in which some form or writing endpoint never succeeded.

Only requests that a test makes through Django's client count. A journey's server is another
process. Each test's report carries its routes and forms, so parallel workers need to share nothing.
"""

import re
from unittest.mock import patch

import pytest
from django.contrib import messages
from django.db import connection
from django.forms import BaseForm
from django.urls import get_resolver

#: An SQL statement that changes more than a session or a count of attempts.
CHANGE = re.compile(
    r'\s*(INSERT (OR \w+ )?INTO|UPDATE|DELETE FROM) (?!"django_session|"rackproof_attempts)'
)
#: These only lead on to another form, and so change nothing.
FIRST_STEPS = {"acceptance.editor.forms.SheetForm"}
#: The routes that the present test has written to, and the forms that it has submitted.
succeeded = set()
_is_valid = BaseForm.is_valid
_checked = []


def middleware(get_response):
    def record(request):
        changes = []

        def note(execute, sql, *more):
            changes.append(bool(CHANGE.match(sql)))
            return execute(sql, *more)

        _checked.clear()
        with connection.execute_wrapper(note):
            response = get_response(request)
        # A service's refusal becomes an error after the form was found valid.
        taken = {_name(type(one)) for one in _checked if _is_valid(one)}
        if request.method in ("GET", "HEAD", "OPTIONS"):
            succeeded.update(taken)
        elif request.resolver_match and _is_success(request, response, any(changes)):
            succeeded.update(taken, ["/" + request.resolver_match.route.rstrip("$")])
        else:
            succeeded.update(taken & FIRST_STEPS)
        return response

    return record


def _note_and_check(form):
    _checked.append(form)
    return _is_valid(form)


def _name(form_class):
    return f"{form_class.__module__}.{form_class.__qualname__}"


def _forms(base=BaseForm):
    """The portal's. One whose name begins with an underscore is only a base of others."""
    for one in base.__subclasses__():
        if one.__module__.startswith("acceptance.") and not one.__name__.startswith("_"):
            yield _name(one)
        yield from _forms(one)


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
    with patch.object(BaseForm, "is_valid", _note_and_check):
        yield
    request.node.user_properties += (("wrote", one) for one in succeeded)


class EveryWrite:
    def __init__(self):
        self._succeeded = set()

    def pytest_runtest_logreport(self, report):
        self._succeeded |= {one for key, one in report.user_properties if key == "wrote"}

    def pytest_sessionfinish(self, session):
        # Its models can be imported only once Django is set up.
        from tests.acceptance.test_routes import rules, shape

        written = set(map(shape, self._succeeded))
        missing = [r.route for r in rules() if r.write != "-" and shape(r.route) not in written]
        # A parallel run's controller has loaded no view, and so knows no form yet.
        assert get_resolver().url_patterns
        missing += sorted(set(_forms()) - self._succeeded)
        if missing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            reporter = session.config.pluginmanager.get_plugin("terminalreporter")
            reporter.line("")
            reporter.section("No test wrote successfully to these routes and forms", red=True)
            reporter.line("\n".join(missing))
