import json
import re
import subprocess

from playwright.sync_api import expect
from pypdf import PdfReader

from acceptance.demo.server import Server
from tests.journeys.person import Person
from tests.portal import RACKPROOF, Portal

FAILED = "Order of 16 servers: two fail"
CLUSTER = "Cluster of 32 servers: checked every week"
#: Each kind of page once, unless another journey looks at it.
TOUR = {
    FAILED: (
        "2 of 16 servers failed",
        [
            *("nodes/", "packing-list/", "requirements/H-1/", "artifacts/", "runs/", "runs/r43/"),
            *("runs/r35/files/after/dmesg.txt?line=4", "findings/", "audit/?q=r43"),
            *("import/", "runs/r43/propose/fault/"),
        ],
    ),
    "Server gpu-01: accepted after a repair": ("both parties signed", ["repairs/"]),
    "Order in two tranches: the first is certified": ("2 of 4 servers accepted", ["decisions/1/"]),
    "Cloud trial: 8 GPUs for training, first offer": (
        "all 4 requirements passed",
        ["workload/", "workload/attest/O-1/", "offers/new/"],
    ),
    CLUSTER: ("Not as agreed", ["rounds/", "maintenance/", "fleet/"]),
}
WARNINGS = """
from acceptance.trials.models import Trial
from evidence.plan.advice import before_signing
print(json.dumps([
    [*before_signing(one.plan.plan), *one.evaluation.result.warnings] for one in Trial.objects.all()
]))
"""


def test_the_demo_tells_its_stories_and_draws_no_warning(chromium, tmp_path):
    with Portal(tmp_path, "demo", from_nothing=True) as portal:
        email, password = re.search(r"customer: +(\S+) +password (\S+)", portal.output).groups()
        person = Person(chromium, "customer")
        person.page.goto(portal.url)
        person.fill({"E-mail address": email, "Password": password})
        person.press("Sign in")
        person.look("home")
        find_the_bad_parts(person)
        for number, (title, (sentence, pages)) in enumerate(TOUR.items()):
            person.follow("Trials")
            person.follow(title)
            person.sees(sentence)
            assert "Simulated data" in person.page.inner_text("body")
            person.look(f"demo{number}")
            trial = person.page.url
            for page in pages:
                person.page.goto(trial + page)
                person.look(f"demo{number}-" + "-".join(re.findall(r"\w+", page)))
        person.follow("RDMA bandwidth; rail 0")
        person.sees("node-23, on rail 0: 4 of its 4 pairs are bad.")
        person.page.go_back()
        person.follow("Compute rate of each card")
        person.sees("The hotter ones do worse")
        person.look("measure")
        person.follow("Trials")
        person.follow("Compare the offers")
        person.sees("2 of 2 offers passed")
        person.look("offers")
        person.follow("Search")
        person.fill({"Node": "hgx-03", "Action": "run"})
        person.press("Search")
        person.sees("Run r3 names 8 cards")
        person.look("search")
        person.choose_in_menu("Example Customer")
        person.follow("Notices")
        person.look("notices")
        person.page.goto(f"{portal.url}/api/v1/docs/")
        person.page.get_by_text("/api/v1/trials/").first.wait_for()
        assert person.faults == []
        warnings = portal.python(WARNINGS)
        assert len(warnings) > len(TOUR)
        assert not any(warnings)


def find_the_bad_parts(person):
    person.follow(FAILED)
    trial = person.page.url
    person.follow("hgx-03")
    person.sees("Xid 48")
    person.sees(Server("hgx-03").serial(5))
    person.look("bad-server")

    person.page.goto(trial)
    grid = person.page.get_by_role("table", name="Servers against requirements")
    grid.get_by_role("link", name="hgx-11", exact=True).press("ArrowDown")
    expect(grid.locator(":focus")).to_have_text("hgx-03")
    person.page.get_by_label("Rack", exact=True).select_option("B")
    person.press("Filter")
    person.sees("The filter keeps 8 servers")
    person.follow("hgx-11")
    person.sees(Server("hgx-11").serial(2))
    person.look("hot-server")

    person.page.goto(trial + "runs/r43/telemetry/")
    person.sees("Slow decline with heat. Card 2")
    chart = person.page.locator("svg[data-zoom]").first
    chart.drag_to(chart, source_position={"x": 300, "y": 50}, target_position={"x": 600, "y": 50})
    person.sees("Show the whole run")
    person.look("telemetry")


def test_the_export_needs_no_portal_and_checks(tmp_path):
    subprocess.run([RACKPROOF, "demo", "--export", "out"], cwd=tmp_path, check=True)

    check = [RACKPROOF, "check", "out/plan.yaml", "out/runs", "--json"]
    assert json.loads(subprocess.check_output(check, cwd=tmp_path))["verdict"] == "pass"
    subprocess.run([RACKPROOF, "verify", "out/archive.zip"], cwd=tmp_path, check=True)
    pages = PdfReader(tmp_path / "out/report.pdf").pages
    assert all("SIMULATED DATA" in page.extract_text() for page in pages)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
