import html
import re

from tests.acceptance.parties import PLAN, browser_of

HEAT = PLAN.replace("work.rate", "burn.temperature").replace(
    "at_least: 100 GB/s", "at_most: 83 degC"
)
REDRAWS = 1000


def burn_log(hot_at):
    """Synthetic, in gpu-burn's layout: one line that is redrawn with carriage returns."""
    redraws = (
        f"\r{100 * n / REDRAWS:.1f}%  proc'd: {n}000 (13139 Gflop/s) - {n}000 (13140 Gflop/s)   "
        f"errors: 0 - 0   temps: 60 C - {91 if n == hot_at else 61} C "
        for n in range(REDRAWS + 1)
    )
    return "".join(redraws) + "\nTested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n"


def test_the_link_to_a_value_opens_the_redraw_that_holds_it(parties):
    parties.agree(HEAT)
    parties.run({"burn.log": burn_log(hot_at=850)})
    assert parties.result.verdict == "fail"
    person = browser_of(parties.customer)

    for page in (parties.url("trial"), parties.url("finding", 1)):
        link = re.search(r'href="([^"]+)#L1">91 °C', person.get(page).text)[1]
        shown = person.get(html.unescape(link)).text

        assert re.search(r'class="redraw marked" id="L1">85\.0%[^<]* 91 C', shown)
        assert "earlier redraws" in shown


def test_every_redraw_can_be_reached(agreed):
    agreed.run({"burn.log": burn_log(hot_at=0)})
    person, address, seen = browser_of(agreed.customer), agreed.url("file", "r1", "burn.log"), set()

    query = "?line=1&value=nonsense"
    while query:
        page = person.get(address + html.unescape(query)).text
        seen.update(re.findall(r">([0-9.]+)%  proc", page))
        query = "".join(re.findall(r'href="([^"]+)#L1"[^>]*>… \d+ later', page))

    assert len(seen) == REDRAWS + 1
