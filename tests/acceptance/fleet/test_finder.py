from tests.acceptance.parties import browser_of
from tests.evidence.bench import uuid as card


def test_nodes_and_cards_are_found_as_people_type_them(watched):
    watched.measure()
    person = browser_of(watched.customer)

    def find(typed):
        answer = person.get(watched.url("fleet"), {"device": typed}, follow=True)
        assert answer.status_code == 200
        return answer

    assert find("N2").context["node"] == find("n2.example.org").context["node"] == "n2"
    assert find("00000005-AAAA").context["device"].key == card(5)
    assert "8 nodes and cards fit" in find("aaaa-bbbb").text
    assert ("n2", "n2") in find("m2").context["page"]
    assert "No node or card with results fits" in find("../nowhere").text


def test_the_word_filter_matches_only_what_is_shown(watched):
    watched.measure()
    person = browser_of(watched.customer)

    def count(words):
        return len(person.get(watched.url("fleet"), {"q": words}).context["page"])

    assert [count(words) for words in ("RATE", "load rate", "median", "null")] == [1, 1, 0, 0]
