"""fan-out through a real control plane, under exactly the role that it prints."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from tests.agents.node import read
from tests.agents.test_run_plan import signed
from tests.launchers.control_plane import control_plane
from tests.launchers.kubelet import IMAGE, Kubelet
from tests.launchers.machines import HELD, RATE, bare, give, holding, processes_on
from tests.portal import ROOT, eventually

NAMESPACE = "acceptance"
PLAN = f"""\
title: Four nodes
system: {{nodes: "GPU-[1-4]", gpus_per_node: 2}}
stages:
  nodes: {{command: "{HELD}; {RATE}", frozen: {{image: "{IMAGE}"}}}}
  all-nodes:
    command: |-
      rackproof-agent each-rank -- sh -c 'echo rank on $RACKPROOF_NODE >&2' && {RATE}
requirements:
  - {{id: N, stage: nodes, metric: job.rate, at_least: 90, source: specification}}
  - {{id: A, stage: all-nodes, metric: job.rate, each: run, at_least: 90, source: specification}}
"""
OFFERED = {
    "nvidia.com/gpu": "2",
    "nvidia.com/mlnxnics": "2",
    "rdma/shared": "1k",
    "x.example/y": "1",
}
VOID = """
from acceptance.trials.models import Trial
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, actor_in
trial = Trial.objects.get(id={trial!r})
users = (party.organisation.memberships.get().user for party in trial.parties.all())
first, second = (actor_in(trial, user) for user in users)
proposal = joint.void_run(first, trial.runs.get(name={run!r}), "Its pod was evicted.")
joint.answer(second, [proposal.id], AGREE, "")
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as api:
        api.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
        printing = ["fan-out", "--via=kubernetes", "--manifests=role", f"--namespace={NAMESPACE}"]
        environment = {"PYTHONPATH": f"{ROOT}/agents", "HOME": str(api.folder)}
        role = subprocess.check_output(
            [sys.executable, "-m", "rackproof_agent", *printing], env=environment, text=True
        )
        api.kubectl("create", "--validate=false", "--filename=-", text=role)
        account = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/rackproof-fan-out/token"
        token = api.call("POST", account, {"spec": {}})["status"]["token"]
        api.least = api.settings_for("fan-out", token, NAMESPACE)
        for number in range(1, 5):
            api.add_node(f"gpu-{number}.hall.example", OFFERED, ["nvidia.com/gpu"])
        yield api


@pytest.fixture
def nodes(new_node):
    return {
        f"gpu-{n}.hall.example": bare(new_node(f"n{n}", cards=2, first=10 * n)) for n in range(1, 5)
    }


@pytest.fixture
def kubelet(api, nodes):
    with closing(Kubelet(api, nodes)) as kubelet:
        yield kubelet


@pytest.fixture
def fan_out(api, login, kubelet):
    give(login, "kubectl")
    own = (f"--kubectl=--kubeconfig={api.least}", f"--image={IMAGE}", "--pass-on=--idle=0")
    return ("fan-out", "--via=kubernetes", *own)


def objects(api):
    kinds = ("pods", "secrets", "configmaps")
    paths = ["/apis/batch/v1/jobs", *(f"/api/v1/namespaces/{NAMESPACE}/{kind}" for kind in kinds)]
    return [one["metadata"]["name"] for path in paths for one in api.items(path)]


def causes(said):
    lines = (line.partition("No result of nodes on ")[2] for line in said.splitlines())
    return dict(line.split(": ", 1) for line in lines if line)


def test_four_nodes_reach_a_verdict_with_one_pod_evicted(
    api, new_trial, login, nodes, kubelet, fan_out
):
    trial, third = new_trial(PLAN), nodes["gpu-3.hall.example"]
    command = (*fan_out, "--digest", trial.digest, "--pass-on=--note=$(RACKPROOF_POD) $$")
    (third.folder / "hold").touch()
    first = login.start(*command, "--stage=nodes")
    eventually(lambda: holding(third) or first.poll() is not None, "the load", 180)
    (pod,) = (p for p in kubelet.started if p["spec"]["nodeName"] == "gpu-3.hall.example")
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod["metadata"]["name"]},
    }

    api.call(
        "POST", f"/api/v1/namespaces/{NAMESPACE}/pods/{pod['metadata']['name']}/eviction", eviction
    )

    assert first.wait(300) == 1, first.said()
    assert list(causes(first.said())) == ["GPU-3"]
    assert causes(first.said())["GPU-3"].startswith("its pod was evicted")
    (aborted,) = (
        name for name, run in trial.runs().items() if run["description"]["status"] == "aborted"
    )
    (third.folder / "hold").unlink()

    assert "1 jobs, from nodes on GPU-3" in login.agent(*command).said()

    trial.portal.python(VOID.format(trial=trial.id, run=aborted))
    assert trial.verdict()["nodes"] == {f"GPU-{number}": "pass" for number in range(1, 5)}
    openings = [read(path) for path in third.folder.glob("host/**/opening.json")]
    assert sorted((one["node"], one["number"]) for one in openings) == [
        ("GPU-3", n) for n in (1, 2, 3)
    ]
    assert len({one["spool"] for one in openings}) == 1
    assert {one["run"]["note"] for one in openings} == {"$(RACKPROOF_POD) $$"}
    closed = json.loads(trial.fetch(f"runs/{aborted}/files/agent/closing.json"))
    assert closed["unread"]["dmidecode"].startswith("it may need a privileged pod")
    (joint,) = (run for run in trial.runs() if run.startswith("all-nodes"))
    ranks = trial.fetch(f"runs/{joint}/files/GPU-1/stderr.log").decode()
    assert [ranks.count(f"rank on {name}\n") for name in nodes] == [2] * 4

    (container,) = pod["spec"]["containers"]
    asked = {"nvidia.com/gpu": "2", "nvidia.com/mlnxnics": "2", "rdma/shared": "1"}
    assert container["resources"]["limits"] == asked
    assert container["securityContext"]["capabilities"] == {"add": ["IPC_LOCK"]}
    assert not container["securityContext"]["privileged"]
    assert "/dev/shm" in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert "rpt_" not in json.dumps(kubelet.started)
    eventually(lambda: not objects(api), "everything to be removed")
    assert not any(map(processes_on, nodes.values()))


def test_pods_that_do_not_start_are_named_with_the_cause(api, new_trial, login, fan_out):
    api.add_node("tainted", OFFERED, ["repair"])
    api.add_node("no-plugin", {})
    trial = new_trial(PLAN.replace('"GPU-[1-4]"', "[GPU-1, tainted, no-plugin, absent]"))
    command = (*fan_out, "--digest", trial.digest, "--stage=nodes", "--queue-wait=0")

    said = login.agent(*command, f"--image={IMAGE[:-1]}2", status=1).said()

    found = causes(said)
    assert found["GPU-1"] == "its pod cannot pull its image (ErrImagePull: manifest unknown)."
    assert found["tainted"].startswith("its pod cannot be scheduled")
    assert "untolerated taint" in found["tainted"]
    assert found["no-plugin"].startswith("the node offers no GPU")
    assert found["absent"] == "the cluster has no node of that name."
    eventually(lambda: not objects(api), "everything to be removed")

    path, level = f"/api/v1/namespaces/{NAMESPACE}", "pod-security.kubernetes.io/enforce"
    api.call("PATCH", path, {"metadata": {"labels": {level: "baseline"}}})
    said = login.agent(*command, status=1).said()
    api.call("PATCH", path, {"metadata": {"labels": {level: None}}})

    assert "The namespace must allow the level `privileged`" in causes(said)["GPU-1"]


def test_a_killed_fan_outs_pods_go_at_the_next_start_and_ctrl_c_leaves_nothing(
    api, new_trial, login, nodes, fan_out
):
    trial, node = new_trial(PLAN.replace("[1-4]", "1")), nodes["gpu-1.hall.example"]
    command = (*fan_out, "--digest", trial.digest, "--stage=nodes")
    (node.folder / "hold").touch()
    killed = login.start(*command)
    left_over = eventually(lambda: holding(node), "the load", 180)
    killed.kill()
    killed.wait()

    second = login.start(*command)
    eventually(lambda: holding(node) not in (left_over, ""), "the next load", 180)
    second.send_signal(signal.SIGINT)

    assert second.wait(300) == 130, second.said()
    assert "Removing 1 Jobs that an earlier fan-out left behind" in second.said()
    assert processes_on(node) == []
    assert [run["description"]["status"] for run in trial.runs().values()] == ["aborted", "aborted"]
    eventually(lambda: not objects(api), "everything to be removed")


def test_printed_manifests_are_valid_and_nothing_is_applied(api, login, kubelet, fan_out):
    signed(login, PLAN)
    patch = {
        "spec": {
            "containers": [{"name": "agent", "workingDir": "/work"}],
            "runtimeClassName": "nvidia",
        }
    }
    (login.work / "patch.json").write_text(json.dumps(patch))
    options = (
        "--privileged",
        "--pod-patch=patch.json",
        "--resource=rdma/shared=0",
        "--tolerate=new",
    )

    printed = login.agent(
        *fan_out, "--plan", login.folder / "plan.json", "--manifests", *options
    ).printed()

    assert objects(api) == []
    documents = list(yaml.safe_load_all(printed))
    jobs = [one for one in documents if one["kind"] == "Job"]
    assert len(jobs) == 1 + 4
    for job in jobs:
        api.call(
            "POST",
            f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs?dryRun=All&fieldValidation=Strict",
            job,
        )
    pod = jobs[0]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (pod["runtimeClassName"], container["workingDir"], container["image"]) == (
        "nvidia",
        "/work",
        IMAGE,
    )
    assert container["securityContext"]["privileged"] is True
    assert container["resources"]["limits"] == {"nvidia.com/gpu": "2", "nvidia.com/mlnxnics": "2"}
    assert {"key": "new", "operator": "Exists"} in pod["tolerations"]
    orders = [one["stringData"]["order.json"] for one in documents if one["kind"] == "Secret"]
    assert orders[0] == "(the token of GPU-1, and its part in: nodes on GPU-1)"
