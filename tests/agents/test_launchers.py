"""What needs no sshd and no control plane. `tests/launchers` has the rest."""

import io
import tarfile
from types import SimpleNamespace

import pytest

from evidence.documents.canonical import canonical_json
from evidence.plan import parse_plan
from rackproof_agent import cli
from rackproof_agent.launchers import Job, Outcome, offline_runs, pods
from rackproof_agent.launchers.kubernetes import Kubernetes
from rackproof_agent.launchers.manifests import Manifests, PodSettings
from rackproof_agent.launchers.orders import Order, agent_file
from rackproof_agent.launchers.shares import Share
from rackproof_agent.messages import AgentError
from rackproof_agent.signed_plan import SignedPlan
from tests.agents.test_fan_out import PLAN

IMAGE = "tests@sha256:" + "1" * 64
KUBERNETES = ("--via=kubernetes", "--manifests", "--namespace=a")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--ssh=-lroot"], "--ssh goes with --via ssh, not with slurm"),
        (["--via=ssh"], "With no portal, name a folder"),
        (["--via=kubernetes", f"--image={IMAGE}"], "enrol this machine first"),
        ([*KUBERNETES], "Name the pods' image"),
        ([*KUBERNETES, "--image=tests:latest"], "give tests:latest with its digest"),
        (
            [*KUBERNETES, f"--image={IMAGE}", "--pod-patch=patch.json"],
            "give side:1 with its digest",
        ),
        ([*KUBERNETES, f"--image={IMAGE}", "--pod-patch=absent.json"], "must be a JSON file"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(options, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("RACKPROOF_AGENT_HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    document = canonical_json(parse_plan(PLAN).as_json()).encode()
    (tmp_path / "plan.json").write_bytes(document)
    (tmp_path / "patch.json").write_text('{"spec": {"initContainers": [{"image": "side:1"}]}}')

    status = cli.main(
        ["fan-out", "--plan=plan.json", "--digest", SignedPlan(document).digest, *options]
    )

    assert status == 2
    assert said in capsys.readouterr().err


def test_the_agent_fits_in_a_config_map_twice():
    assert len(agent_file()) < 2**19


@pytest.mark.parametrize(
    "offered",
    [
        {"amd.com/gpu": "8", "amd.com/vnic": "8"},
        {"amd.com/cpx_nps4": "64", "rdma/ib": "8"},
        {
            "nvidia.com/mig-1g.10gb": "14",
            "nvidia.com/mig-3g.40gb": "2",
            "vpc.amazonaws.com/efa": "32",
        },
        {"nvidia.com/gpu.shared": "16", "openshift.io/roce_rail1": "1", "nvidia.com/ib_a": "4"},
    ],
)
def test_a_pod_asks_for_every_gpu_and_rdma_device_under_any_name(offered):
    others = {"cpu": "8", "hugepages-2Mi": "1Gi", "nvidia.com/gpu": "0", "x.example/library": "1"}
    node = {"status": {"allocatable": others | offered}}
    settings = PodSettings(IMAGE, "python3", False, {}, [], {})

    assert settings.resources_on(node) == offered
    assert settings.reaches_gpus_on(node)


def test_a_rebooted_nodes_pod_waits_for_the_devices_that_it_had(tmp_path):
    had = {"nvidia.com/gpu": "8", "rdma/ib": "8"}
    offers, created = [had, {"nvidia.com/gpu": "0"}], []
    kubectl = SimpleNamespace(
        items=lambda _: [{"metadata": {"name": "n1"}, "status": {"allocatable": offers.pop(0)}}],
        create=lambda objects, strict: created.extend(objects) or ({}, ""),
    )
    objects = Manifests("a", "owner", PodSettings(IMAGE, "python3", False, {}, [], {}))
    cluster = Kubernetes(kubectl, objects, tmp_path, 1)
    cluster.require_nodes(["n1"])

    cluster.start([new_share()])

    assert created[0]["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == had


def new_share():
    return Share(Job("job", ["n1"], ["run-plan"], "stage", 1), "1", Order("n1", None, "", {}))


def ended(code, reason="Error", message=""):
    state = {"exitCode": code, "reason": reason, "message": message, "startedAt": "2026"}
    return {"containerStatuses": [{"name": "agent", "state": {"terminated": state}}]}


@pytest.mark.parametrize(
    ("status", "outcome", "cause"),
    [
        (ended(1, message="noise\nrackproof-agent: Run 1 did not complete.\n"), "FAILED", "Run 1"),
        (ended(124, message="rackproof-agent: it was stopped\n"), "OVERRAN", "it was stopped"),
        (ended(137, "OOMKilled"), "FAILED", "out of memory"),
        (ended(128, "StartError", "python3: not found"), "NEVER_STARTED", "python3: not found"),
        (ended(255, "Unknown"), "LOST", "as after a reboot"),
        (ended(137) | {"reason": "Evicted", "message": "Low on memory."}, "LOST", "Low on memory"),
        ({"reason": "UnexpectedAdmissionError"}, "NEVER_STARTED", "UnexpectedAdmissionError"),
    ],
)
def test_how_a_pod_ended_is_told_apart(status, outcome, cause):
    """The statuses are synthetic, after the kubelet's."""
    share = new_share()

    pods.read_into(share, {"metadata": {}, "status": {"phase": "Failed", **status}})

    assert (share.outcome, share.is_gone) == (Outcome[outcome], True)
    assert cause in share.cause


def test_fetched_runs_must_be_whole_and_the_nodes_own(node, tmp_path):
    folder, out = node.run("echo 1"), tmp_path / "fetched"
    out.mkdir()

    def sent(name=folder.name, without=""):
        stream = io.BytesIO()
        stream.write(b"Welcome\nrackproof-agent: the runs follow\n")
        with tarfile.open(fileobj=stream, mode="w|") as archive:
            for path in folder.rglob("*"):
                if path.is_file() and path.name != without:
                    archive.add(path, f"{name}/{path.relative_to(folder)}")
        return io.BytesIO(stream.getvalue())

    for stream, sender, said in [
        (sent(), "n2", "is not its own"),
        (sent("../outside"), "n1", "is no file of a run"),
        (sent(without="stdout.log"), "n1", "arrived in part"),
    ]:
        with pytest.raises(AgentError, match=said):
            offline_runs.take_in(stream, sender, out)
        assert not list(out.iterdir())
    offline_runs.take_in(sent(), "n1", out)
    assert (out / folder.name / "stdout.log").read_text() == "1\n"
    with pytest.raises(AgentError, match="already holds another run"):
        offline_runs.take_in(sent(), "n1", out)


def test_a_pairs_ports_are_tested_from_its_sender_wherever_the_job_starts(node):
    node.environment |= {"RACKPROOF_SRC": "n2", "RACKPROOF_DST": "n1", "RACKPROOF_VIA": "srun"}
    node.tool("srun", 'echo "$@"')

    printed = node.agent("each-port", "--", "ib_write_bw").printed()

    assert "--nodelist=n2 sh -c env RACKPROOF_SRC=n2 RACKPROOF_DST=n1" in printed
    assert printed.endswith(" each-port -- ib_write_bw\n")
