import json
import re
import subprocess

from pypdf import PdfReader

from tests.journeys.person import Person
from tests.portal import RACKPROOF, Portal

TOUR = {
    "Server gpu-02: ready to sign": ("all 10 requirements passed", ["decisions/"]),
    "Server gpu-03: a hot card and a slow link": (
        "requirements failed",
        [
            *("plan/", "artifacts/", "requirements/H-1/", "runs/", "runs/r3/", "repair/"),
            *("runs/r3/files/telemetry.csv?line=900", "runs/r3/propose/fault/", "import/"),
            *("nodes/", "nodes/gpu-03/", "runs/r3/telemetry/", "findings/4/"),
            *("findings/", "findings/1/", "decisions/new/", "audit/?q=r3", "packing-list/"),
        ],
    ),
    "Server gpu-04: short of evidence": ("lack evidence", ["runs/", "artifacts/"]),
    "Server gpu-06: accepted on a condition": (
        "Accepted with comments",
        ["decisions/", "decisions/1/conditions/1/"],
    ),
    "Cluster of 64 nodes: six months on": (
        "Not as agreed",
        ["fleet/", "rounds/", "maintenance/", "findings/", "findings/1/", "nodes/"],
    ),
    "Cloud trial: 8 GPUs for training": (
        "all 4 requirements passed",
        ["workload/", "workload/attest/O-1/", "offers/new/", "requirements/O-1/"],
    ),
    "Nightly evaluation beside training": ("failed", ["workload/", "workload/placement/shared/"]),
    "Server gpu-01: accepted after a repair": ("both parties signed", ["decisions/"]),
}


def test_the_demo_shows_each_step_of_a_trial(chromium, tmp_path):
    with Portal(tmp_path, "demo") as portal:
        email, password = re.search(r"customer: +(\S+) +password (\S+)", portal.output).groups()
        person = Person(chromium, "customer")
        person.page.goto(portal.url)
        person.look("sign-in")
        person.fill({"E-mail address": email, "Password": password})
        person.press("Sign in")
        person.look("home")
        for number, (title, (sentence, pages)) in enumerate(TOUR.items()):
            person.follow(title)
            person.sees(sentence)
            assert "Simulated data" in person.page.inner_text("body")
            person.look(f"demo{number}")
            trial = person.page.url
            for page in pages:
                person.page.goto(trial + page)
                person.look(f"demo{number}-" + "-".join(re.findall(r"\w+", page)))
            person.follow("Trials")
        person.follow("Compare the offers")
        person.sees("2 of 3 offers passed the gates")
        person.look("offers")
        person.follow("Trials")
        for name, words in (
            ("RDMA bandwidth; rail 0", "Node node-23, on rail 0: 4 of its 4 pairs are bad."),
            ("Compute rate of each card", "The hotter ones do worse"),
        ):
            person.follow("Cluster of 64 nodes: six months on")
            person.follow("Nodes")
            person.follow("Fleet comparison")
            person.follow(name)
            person.sees(words)
            person.look(f"measure-{name[:4]}")
            person.follow("Trials")
        person.follow("Cluster of 64 nodes: six months on")
        person.follow("node-07")
        person.sees("serial 1652100000701")
        person.look("node-of-the-cluster")
        person.follow("Trials")
        person.follow("Server gpu-03: a hot card and a slow link")
        person.page.goto(person.page.url + "runs/r3/telemetry/")
        person.sees("Slow decline with heat. Card 5")
        chart = person.page.locator("svg[data-zoom]").first
        chart.drag_to(
            chart, source_position={"x": 300, "y": 50}, target_position={"x": 600, "y": 50}
        )
        person.sees("Show the whole run")
        person.follow("Search")
        person.fill({"Node": "gpu-03", "Action": "run"})
        person.press("Search")
        person.sees("Run r3 names 8 cards")
        person.look("search")
        person.choose_in_menu("Example Customer")
        person.look("organisation")
        person.follow("Notices")
        person.look("notices")
        person.page.goto(f"{portal.url}/api/v1/docs/")
        person.page.get_by_text("/api/v1/trials/").first.wait_for()
        assert person.faults == []


def test_the_export_needs_no_portal_and_checks(tmp_path):
    subprocess.run([RACKPROOF, "demo", "--export", "out"], cwd=tmp_path, check=True)

    check = [RACKPROOF, "check", "out/plan.yaml", "out/runs", "--json"]
    assert json.loads(subprocess.check_output(check, cwd=tmp_path))["verdict"] == "pass"
    subprocess.run([RACKPROOF, "verify", "out/archive.zip"], cwd=tmp_path, check=True)
    pages = PdfReader(tmp_path / "out/report.pdf").pages
    assert all("SIMULATED DATA" in page.extract_text() for page in pages)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
