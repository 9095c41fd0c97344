"""Fails a test in which a web request parses evidence or lays out a PDF. Only jobs may."""

import pkgutil
import sys
import traceback

import pytest
from django.core.handlers.base import BaseHandler
from django.test.client import closing_iterator_wrapper

from acceptance.jobs import services as jobs

#: Private names, since the public ones are imported into many modules before any test runs.
HEAVY = {
    "evidence.formats.reading._Unpacker.read": "parsed a file",
    "evidence.admission.admit._Admission.__init__": "admitted a run",
    "evidence.plan.spreadsheet._table_in": "parsed a spreadsheet",
    "evidence.serials.packing_list._sheets": "parsed a packing list",
    "acceptance.review.reports.report._html": "laid out a PDF",
}
#: The second streams a response, after its view has returned.
_SERVING = (BaseHandler.get_response.__code__, closing_iterator_wrapper.__code__)


def _is_in_a_request():
    """In tests, a job that a request waits for runs inside that request."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    nearest = next((code for code in callers if code in (*_SERVING, jobs.run.__code__)), None)
    return nearest in _SERVING


def _guarded(work, words):
    def guarded(*arguments, **options):
        # No view can swallow this, since it is no Exception.
        if _is_in_a_request():
            pytest.fail(f"A web request {words}. Leave that to a job.")
        return work(*arguments, **options)

    return guarded


@pytest.fixture(scope="session", autouse=True)
def _no_heavy_work_in_requests():
    with pytest.MonkeyPatch.context() as patch:
        for name, words in HEAVY.items():
            patch.setattr(name, _guarded(pkgutil.resolve_name(name), words))
        yield
