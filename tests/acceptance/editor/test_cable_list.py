from django.core.files.uploadedfile import SimpleUploadedFile
from django.template.loader import render_to_string

from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.offers.services import for_another_supplier
from acceptance.review.reports import report_content
from evidence.documents.tree import dump_tree
from tests.acceptance.editor.test_editor import answers, draft
from tests.acceptance.parties import browser_of, organisation
from tests.evidence.fabrics import Link, cable_list, dump, rails

LIST = "Node;Port;Switch;Switch port\r\ngpu-01;mlx5_0;<leaf-1>;7\r\ngpu-01;mlx5_1;leaf-2;7\r\n"


def upload(parties, text):
    file = {"cables": SimpleUploadedFile("cables.csv", text.encode("utf-8-sig"))} if text else {}
    return browser_of(parties.customer).post(parties.url("import-cables"), file | {"sent": "1"})


def test_an_uploaded_list_becomes_part_of_the_plan(agreed):
    page = browser_of(agreed.customer)
    drafts.start(agreed.customer, None)

    assert upload(agreed, LIST).status_code == 302
    system = agreed.url("edit-draft", "system", 0)
    assert page.post(system, answers(page, system)).status_code == 302
    page.post(agreed.url("draft"), {"after": 1})

    shown = browser_of(agreed.supplier).get(agreed.url("plan-version", 2)).text
    assert "2 cables" in shown
    assert "gpu-01,mlx5_0,&lt;leaf-1&gt;,7" in shown
    download = agreed.url("plan-cables", 2)
    assert b"gpu-01,mlx5_1,leaf-2,7" in b"".join(browser_of(agreed.supplier).get(download))
    assert browser_of(organisation("stranger")).get(download).status_code == 404
    assert "leaf" not in str(for_another_supplier(agreed.trial.plan_versions.get(number=2).plan))


def test_a_bad_list_leaves_the_draft_as_it_was(agreed):
    drafts.start(agreed.customer, None)
    upload(agreed, LIST)

    refused = upload(agreed, f"{LIST}gpu-09;mlx5_0;leaf-2;8")

    assert "line 4 of the cable list" in refused.context["form"].errors["cables"][0]
    assert "gpu-09" not in draft(agreed)["system"]["cables"]
    upload(agreed, "")
    assert "cables" not in draft(agreed)["system"]


def test_every_page_names_both_ends_of_a_fault(parties):
    fabric, trunks = rails(2), [("leaf-0", 33, Link("leaf-1", 33))]
    rule = {"id": "F-1", "title": "Cabling", "stage": "load", "metric": "cable.status"}
    plan = {
        "title": "Fabric",
        "system": {"nodes": list(fabric), "gpus_per_node": 8, "cables": cable_list(fabric, trunks)},
        "stages": {"load": {}},
        "requirements": [rule | {"equals": "ok", "source": "specification"}],
    }
    parties.agree(dump_tree(plan))
    fabric["gpu-02"]["mlx5_2"], trunks[0][2].port = Link("leaf-3", 7), 34
    parties.run({"fabric.txt": dump(fabric, trunks)}, nodes=list(fabric))
    jobs.run_due()

    words = "gpu-02 mlx5_2 goes to leaf-3 port 7, but the list says leaf-2 port 2"
    trunk = "leaf-0 port 33 goes to leaf-1 port 34, but the list says leaf-1 port 33"
    page = browser_of(parties.customer)
    assert words in parties.trial.findings.get().summary
    content = report_content.report(parties.trial.evaluation, None)
    for shown in (
        page.get(parties.url("requirement", "F-1")).text,
        page.get(parties.url("finding", 1)).text,
        render_to_string("report/report.html", content),
    ):
        assert words in shown
        assert trunk in shown
