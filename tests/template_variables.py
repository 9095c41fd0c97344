"""Fails a test whose pages use a variable that does not exist. Django would print nothing."""

import sys
import traceback

import pytest
from django.template.base import FilterExpression, Node, Variable, VariableDoesNotExist
from django.template.defaultfilters import default
from django.template.defaulttags import IfNode

from acceptance.environment import ASSETS


def _fault(variable, owner):
    """`if` and `default` may ask for an optional name or key, but not for a misspelt attribute."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe()))
    expression = next((one for one in callers if isinstance(one, FilterExpression)), None)
    node = next((one for one in callers if isinstance(one, Node)), None)
    origin = getattr(node, "origin", None)
    if origin is None or not origin.name.startswith(str(ASSETS / "templates")):
        return None
    has_default = any(function is default for function, _ in expression.filters)
    is_optional = owner is None or hasattr(owner, "__getitem__")
    if is_optional and (has_default or isinstance(node, IfNode)):
        return None
    return f"{variable} in {origin.template_name}, line {node.token.lineno}"


@pytest.fixture(autouse=True)
def undefined_variables(monkeypatch):
    """pytest-django's check would also judge allauth's templates, and changes what `if` sees."""
    found, resolve = set(), Variable.resolve

    def watched(variable, context):
        try:
            return resolve(variable, context)
        except VariableDoesNotExist as error:
            found.update(filter(None, [_fault(variable, error.params[1])]))
            raise

    monkeypatch.setattr(Variable, "resolve", watched)
    yield found
    assert not found, "Undefined template variables: " + "; ".join(sorted(found))
