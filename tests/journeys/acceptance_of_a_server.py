"""Both parties, from an empty portal to a signed report, on the files that a test gives."""

import json
import subprocess
import zipfile

from pypdf import PdfReader

from tests.journeys.person import open_trial, write_plan
from tests.portal import RACKPROOF, Portal

PLAN = """\
version: 1
title: One 8-GPU server
system: {nodes: [gpu-01], gpus_per_node: 8}
stages:
  load: {purpose: All cards at full load., command: gpu_burn -d 60}
  links: {purpose: All cards exchange data., command: all_reduce_perf -e 8G -g 8}
artifacts:
  - {id: burn, title: gpu-burn log, stage: load, owner: supplier, format: gpu-burn}
  - {id: nccl, title: NCCL log, stage: links, owner: customer, format: nccl-tests}
requirements:
  - {id: C-1, title: Settled rate, stage: load, metric: burn.rate, each: gpu, statistic: last,
     at_least: 16 TFLOP/s, source: specification, artifact: burn}
  - {id: L-1, title: All-reduce, stage: links, metric: nccl.busbw, where: {size: 8 GiB},
     at_least: 230 GB/s, source: reference_server, artifact: nccl}
"""


def play(browser, folder, *, load_files, links_file, slowest_bandwidth):
    with Portal(folder) as portal:
        customer, supplier = open_trial(browser, portal)
        write_plan(customer, PLAN)
        for person in (customer, supplier):
            person.follow("Plan")
            person.follow("Review and sign")
            person.look("sign-plan")
            person.sign()
        customer.follow("Verdict")
        # The customer's page is never reloaded: the verdict must come to it.
        customer.sees("2 of 2 requirements lack evidence")
        supplier.add_run("load", *load_files)
        customer.sees("1 of 2 requirements lacks evidence")
        customer.add_run("links", links_file)
        supplier.follow("Verdict")
        supplier.sees("Ready to sign: all 2 requirements passed.")

        supplier.follow(f"{slowest_bandwidth} GB/s")
        line = supplier.page.locator(":target").inner_text()
        assert "8589934592" in line
        assert slowest_bandwidth in line

        customer.follow("Verdict")
        customer.follow("Propose the decision")
        customer.press("Propose and review")
        customer.look("sign-decision")
        customer.sign()
        supplier.follow("Sign-off")
        supplier.sign()
        report = customer.download("Download the signed report", folder / "report.pdf")
        archive = customer.download("Download the archive", folder / "archive.zip")
        customer.follow("Verdict")
        export = customer.download("Export the trial", folder / "trial.zip")
        assert customer.faults == supplier.faults == []
        assert "Traceback" not in portal.output

    pages = [page.extract_text() for page in PdfReader(report).pages]
    for words in ("Accepted", "Test customer Ltd", "Test supplier Ltd"):
        assert words in pages[0]
    assert "DRAFT" not in pages[0]
    assert f"{slowest_bandwidth} GB/s" in " ".join(pages)
    zipfile.ZipFile(export).extractall(folder / "trial")
    assert (folder / "trial/report.pdf").read_bytes() == report.read_bytes()
    verify = [RACKPROOF, "verify", archive, "--json"]
    verified = json.loads(subprocess.check_output(verify))
    assert (verified["intact"], verified["signed"], verified["derived_verdict"]) == (
        True,
        True,
        "pass",
    )
    check = [RACKPROOF, "check", "plan.yaml", "runs", "--json"]
    return json.loads(subprocess.check_output(check, cwd=folder / "trial"))
