"""Fails a test in which a web request parses a whole evaluation. Only jobs have the time for it.

Pages use `Evaluation.brief`, `trials/verdicts/parts.py`, a node's share and the grid.
"""

import sys
import traceback

import pytest
from django.core.handlers.base import BaseHandler

#: The requests that still do, by their names in `urls.py`. Take one out when it is mended.
STILL_WHOLE = {
    "POST propose-decision",  # of a small order only; a job proposes on a large one
}
#: These make what a page needs where it is not kept: after an upgrade, or ahead of its job.
MAKE_WHAT_IS_NOT_KEPT = {"read_parts", "deliveries_of", "_rows_not_kept", "unobserved"}


def _fault():
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    serving = [one for one in frames if one.f_code is BaseHandler._get_response.__code__]
    if not serving or any(one.f_code.co_name in MAKE_WHAT_IS_NOT_KEPT for one in frames):
        return None
    request = serving[0].f_locals["request"]
    asked = f"{request.method} {request.resolver_match.url_name}"
    reader = next(one for one in frames if "acceptance." in one.f_globals["__name__"])
    return None if asked in STILL_WHOLE else f"{asked}, in {reader.f_code.co_qualname}"


@pytest.fixture(autouse=True)
def whole_evaluations(monkeypatch):
    # Models can be imported only once Django is set up.
    from acceptance.trials.models import Evaluation

    found, parse = set(), Evaluation.result.func

    def watched(evaluation):
        found.update(filter(None, [_fault()]))
        return parse(evaluation)

    monkeypatch.setattr(Evaluation.result, "func", watched)
    yield found
    assert not found, "Requests that read a whole evaluation: " + "; ".join(sorted(found))
