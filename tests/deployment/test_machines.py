"""Two web servers and two workers that share only PostgreSQL, Redis and an S3 server."""

import hashlib
import json
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

import evidence
from tests.acceptance.parties import PASSWORD, rates
from tests.deployment.clients import PARTIES, Caller, opening, people, script
from tests.deployment.stack import Stack
from tests.frozen.samples import SAMPLES, rows_of
from tests.portal import ROOT, eventually

TRIALS = """
parties, trials = Parties(), []
for name in ("empty", "proposed", "held up", "fuzzed"):
    another_trial(parties)
    parties.agree()
    if name in ("proposed", "fuzzed"):
        parties.run(rates(110, 120))
        parties.propose_decision() if name == "proposed" else parties.decide()
    trials.append((name, handed_over(parties)))
print(json.dumps(dict(trials)))
"""


@pytest.fixture(scope="module")
def stack():
    with Stack(s3=True, tls=True, RACKPROOF_METRICS_TOKEN="scraper") as stack:
        stack.trials = stack.python(PARTIES + TRIALS)
        stack.start("web", "web2", "verdicts", "reports", "beat", "proxy")
        stack.second = f"http://127.0.0.1:{stack.ports['web2']}"
        yield stack


def upload(api, content):
    now = datetime.now(UTC).isoformat()
    run = {"id": "r1", "stage": "load", "node": "gpu-01", "started": now, "ended": now}
    api.insist("POST", "runs/", json=run)
    api.insist("PUT", "runs/r1/files/rates.csv", data=content)


def verdict_becomes(api, verdict):
    eventually(lambda: api.get("verdict/").json().get("verdict") == verdict, verdict)


def test_what_one_machine_takes_another_judges_and_a_third_serves(stack):
    first, second = (script(url, stack.trials["empty"]) for url in (stack.url, stack.second))
    content = rates(111, 22)["rates.csv"].encode()
    sha256 = hashlib.sha256(content).hexdigest()

    upload(first, content)

    verdict_becomes(second, "fail")
    assert second.get("runs/r1/files/rates.csv").content == content
    stored = stack.bucket().Object(f"portal/{sha256[:2]}/{sha256}")
    stored.put(Body=content.replace(b"22", b"220"))
    assert f"{sha256} is altered" in stack.run("rackproof", "fsck").stdout
    assert first.get("runs/r1/files/rates.csv").status_code == 409
    first.insist("PUT", "runs/r1/files/rates.csv", data=content)
    assert stored.get()["Body"].read() == content


def test_a_report_that_takes_for_ever_holds_up_no_verdict(stack, tmp_path):
    api, other = (script(stack.url, stack.trials[name]) for name in ("proposed", "held up"))
    stack.processes["reports"].send_signal(signal.SIGSTOP)
    try:
        for person in people(stack.second, stack.trials["proposed"]):
            assert person.post("decisions/1/", data={"password": PASSWORD}).status_code == 302
        upload(other, rates(111, 122)["rates.csv"])
        verdict_becomes(other, "pass")
        assert api.get("decisions/1/archive/").status_code == 409
    finally:
        stack.processes["reports"].send_signal(signal.SIGCONT)

    eventually(lambda: api.get("decisions/1/archive/").ok, "the report")
    (tmp_path / "archive.zip").write_bytes(api.get("decisions/1/archive/").content)
    assert evidence.verify(tmp_path / "archive.zip").intact


def test_the_proxy_speaks_tls_and_django_finds_no_fault_in_the_settings(stack):
    def authority():
        return next((stack.folder / "proxy").rglob("root.crt"), None)

    browser = requests.Session()
    browser.trust_env, browser.verify = False, str(eventually(authority, "a certificate"))
    page = browser.get(stack.public)
    checked = stack.run(
        sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level=INFO"
    )

    assert page.url == f"{stack.public}/accounts/login/?next=/"
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
    assert [cookie.secure for cookie in browser.cookies] == [True]
    assert f"{stack.public}/setup/" in stack.migrated.stdout
    assert "no issues" in checked.stdout, checked.stderr


def test_metrics_need_their_token_and_logs_are_json_without_secrets(stack):
    Caller(stack.url).get("/join/a-secret/")
    scraped = Caller(stack.url, token="scraper").get("/metrics").text
    families = {one.name: one.samples for one in text_string_to_metric_families(scraped)}

    assert Caller(stack.url).get("/metrics").status_code == 403
    assert "/join/<str:secret>/" in {
        s.labels["route"] for s in families["rackproof_request_seconds"]
    }
    assert "evaluate" in {sample.labels["name"] for sample in families["rackproof_jobs_waiting"]}
    for name in ("web", "verdicts", "reports", "beat"):
        assert [line for line in stack.log(name).splitlines() if not line.startswith("{")] == []
        lines = [json.loads(line) for line in stack.log(name).splitlines()]
        assert all({"time", "level", "message"} <= line.keys() for line in lines)
    assert '"status": 404' in stack.log("web")
    assert "a-secret" not in stack.log("web")


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_backup_of_sqlite_moves_to_postgresql_and_s3_unchanged(stack, sample, tmp_path):
    name = f"restored_{sample.name.replace('.', '_')}"
    stack.sql(f"CREATE DATABASE {name}")
    settings = stack.environment()
    moved = [
        f"DATABASE_URL={settings['DATABASE_URL'].rpartition('/')[0]}/{name}",
        f"RACKPROOF_S3_URL={settings['RACKPROOF_S3_URL']}-{name}",
    ]
    on_sqlite = ["-u", "DATABASE_URL", "-u", "RACKPROOF_S3_URL", f"RACKPROOF_DATA={tmp_path}/data"]

    for place, copy in ((moved, "moved.zip"), (on_sqlite, "stayed.zip")):
        for words in (("restore", sample / "backup.zip"), ("backup", tmp_path / copy)):
            done = stack.run("env", *place, "rackproof", *words)
            assert done.returncode == 0, done.stdout + done.stderr

    copies = [rows_of(tmp_path / copy) for copy in ("moved.zip", "stayed.zip")]
    for tables, _ in copies:
        # Restoring an earlier version queues its trials to be judged again, each time afresh.
        tables["jobs.job"] = sorted((kind, trial) for _, kind, trial, *_ in tables["jobs.job"])
    assert copies[0] == copies[1]
    goes_on = stack.run("env", f"-C{ROOT}", *moved, sys.executable, "-m", "tests.frozen.visit")
    assert goes_on.returncode == 0, goes_on.stderr


@pytest.mark.parametrize("as_agent", [False, True])
def test_schemathesis_finds_no_server_error(stack, as_agent, tmp_path):
    trial = stack.trials["fuzzed"]
    token, known = trial["token"], {"trial_id": trial["id"], "run_id": "r1", "number": 1}
    if as_agent:
        joining = {"code": trial["code"], "node": "gpu-01"}
        token = Caller(stack.url).post("/api/v1/enrol/", json=joining).json()["token"]
        agent = script(stack.url, trial | {"token": token})
        agent.insist("PUT", "runs/a1/parts/gpu-01/", json=opening("a1", "gpu-01"))
        known |= {"run_id": "a1", "node": "gpu-01"}
    lines = (f'"path.{name}" = {json.dumps(value)}' for name, value in known.items())
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    (tmp_path / "schema.yaml").write_bytes(Caller(stack.url).get("/api/v1/schema/").content)
    options = [
        *("--checks=not_a_server_error", "--seed=1", "--max-examples=25", f"--url={stack.url}"),
        *("-H", f"Authorization: Bearer {token}", "-H", "X-Forwarded-Proto: https"),
        f"--{'include' if as_agent else 'exclude'}-path-regex=/(parts|agent|enrol)/",
        *("--phases=examples,coverage,fuzzing", "--suppress-health-check=all"),
    ]

    command = [sys.executable, "-m", "schemathesis.cli", "run", "schema.yaml", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in done.stdout


def test_a_web_server_is_not_ready_without_its_storage(stack):
    probe = Caller(stack.url)
    assert all(probe.get("/readyz").json()["checks"].values())

    stack.kill("s3")
    answer = probe.get("/readyz")
    refused = script(stack.url, stack.trials["fuzzed"]).put("runs/r1/files/late.txt", data="x")
    checked = stack.run("rackproof", "fsck")
    stack.start("s3")

    assert (answer.status_code, answer.json()["checks"]["storage"]) == (503, False)
    assert (refused.status_code, "storage" in refused.json()["detail"]) == (503, True)
    assert (checked.returncode, "does not answer" in checked.stderr) == (2, True)
    assert probe.get("/readyz").ok
