import os
import pty
import shutil
import subprocess

from tests.agents.node import PYTHON
from tests.journeys.person import open_trial, write_plan
from tests.portal import Portal

PLAN = """\
title: One server under load
system: {nodes: [gpu-01], gpus_per_node: 8}
stages: {load: {command: "echo password=hunter2; until [ -e done ]; do sleep .2; done"}}
requirements:
  - {id: H-1, title: No card overheats, stage: load, metric: gpu.temperature, each: gpu,
     at_most: 85 °C, source: specification}
"""


def test_one_line_from_the_page_brings_the_evidence(chromium, tmp_path, new_node):
    node = new_node("gpu-01")
    del node.environment["PYTHONPATH"]
    node.tool("python3", f'exec {PYTHON} -S "$@"')
    for tool in ("curl", "sha256sum"):
        (node.bin / tool).symlink_to(shutil.which(tool))
    with Portal(tmp_path / "portal") as portal:
        customer, supplier = open_trial(chromium, portal)
        write_plan(customer, PLAN)
        for person in (customer, supplier):
            person.follow("Plan")
            person.follow("Review and sign")
            person.sign()
        supplier.follow("Nodes")
        supplier.follow("Agents")
        supplier.press("Get the line for a node")
        supplier.look("nodes-line")
        line = supplier.page.inner_text("#agent-line")

        keyboard, terminal = pty.openpty()
        shell = subprocess.Popen(
            ["sh", "-c", line], env=node.environment, cwd=node.work, stdin=terminal
        )
        try:
            os.write(keyboard, b"yes\n")
            customer.follow("Nodes")
            customer.follow("Agents")
            customer.sees("Recording")
            customer.look("nodes")
            customer.page.locator("#agents tbody td a").click()
            customer.sees("67 °C")
            customer.look("run-live")
        finally:
            (node.work / "done").touch()
            status = shell.wait(120)
            os.close(keyboard)
            os.close(terminal)

        assert status == 0
        customer.sees("1 × password")
        customer.look("run-recorded")
        customer.follow("Verdict")
        customer.sees("Ready to sign: the requirement passed")
        assert customer.faults == supplier.faults == []
