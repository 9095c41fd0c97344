from types import SimpleNamespace

from django.template.loader import render_to_string


def test_a_variable_that_a_view_does_not_give_is_noticed(undefined_variables):
    render_to_string("parts/evaluating.html", {"trial": SimpleNamespace(), "trouble": ""})
    render_to_string("report/rest.html", {"listed": [1, 2], "most": 1})
    render_to_string("error.html", {"heading": "No message", "messages": []})

    noticed = sorted(words.partition(",")[0] for words in undefined_variables)
    undefined_variables.clear()
    assert noticed == ["message in error.html", "trial.is_evaluating in parts/evaluating.html"]
