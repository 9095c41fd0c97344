import io
import json
import re
import uuid
from datetime import timedelta
from html import unescape

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from acceptance.accounts import services as accounts
from acceptance.audit.models import Event
from acceptance.backup.fsck import fsck
from acceptance.common import blobs, clock, storage
from acceptance.inspections import inspecting, services
from acceptance.inspections.models import InspectedFile, Inspection
from acceptance.inspections.showing import Group
from acceptance.jobs import services as jobs
from acceptance.jobs.models import Job
from acceptance.retention.retention import apply_retention
from tests.acceptance.inspections.delivery import XID, files, inspected, kernel_log, zipped
from tests.acceptance.parties import stored

STRAY = {"dmesg.txt": kernel_log(9, XID)}


def parts(sent):
    return [
        SimpleUploadedFile(path.rpartition("/")[2], body.encode() if type(body) is str else body)
        for path, body in sent.items()
    ]


def send(page, member, sent):
    form = {"files": parts(sent), "paths": json.dumps(list(sent))}
    return page.post(reverse("inspections", args=[member.scope]), form)


def link(html, words):
    return unescape(re.search(rf'href="([^"#]*)[^"]*">{re.escape(words)}<', html)[1])


def test_a_zip_is_inspected_by_a_worker_and_its_fault_opens_at_its_line(buyer, page):
    url = send(page, buyer, {"delivery.zip": zipped(files())})["Location"]
    assert "being inspected" in page.get(url).text
    assert page.get(f"{url}punch-list.xlsx").status_code == 409

    jobs.run_due()

    assert page.get(url, headers={"HX-Request": "true"})["HX-Redirect"] == url
    answer, sentence = page.get(url).text, Inspection.objects.get().sentence
    assert sentence.startswith("1 of 3 servers is faulty")
    assert sentence in answer
    assert sentence in page.get("/").text
    raw = page.get(link(answer, "gpu-02/dmesg.txt, line 32")).text
    assert re.search(r'id="L32"\s+class="marked">(\s|<[^>]+>|32)+[^<]*Xid', raw)
    assert 'id="L12"' in raw
    sheet = openpyxl.load_workbook(io.BytesIO(page.get(f"{url}punch-list.xlsx").content)).active
    assert [cell.value for cell in sheet[2][1:3]] == ["gpu-02", "Faulty"]
    alone = page.get(f"{url}inspection.html").text
    assert sentence in alone
    assert "href=" not in alone
    actions = Event.objects.filter(chain=buyer.scope, action__startswith="inspection.")
    assert {event.action for event in actions} == {"inspection.started", "inspection.finished"}


def test_loose_files_keep_their_folders_and_lead_to_one_inspection(buyer, page):
    urls = {send(page, buyer, files())["Location"] for _ in range(2)}
    jobs.run_due()

    inspection = Inspection.objects.get()
    assert urls == {inspection.url}
    assert inspection.answer.nodes == {"gpu-01": "ok", "gpu-02": "faulty", "gpu-03": "ok"}
    found = page.get(f"{inspection.url}files/", {"q": "GPU-03", "group": "read"}).text
    assert "gpu-03/dmesg.txt" in found
    assert "gpu-01" not in found.partition("<main")[2]


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"cut.zip": zipped(files())[:-40]}, r"cut\.zip.*cut off"),
        ({"out.zip": zipped({"../dmesg.txt": "text"})}, r"out\.zip.*leads out"),
    ],
    ids=["cut off", "leads out"],
)
def test_an_unusable_archive_is_refused_by_name_and_not_tried_again(buyer, page, sent, words):
    url = send(page, buyer, sent)["Location"]
    jobs.run_due()

    shown = page.get(url).text
    assert re.search(words, shown)
    assert "inspecting/" not in shown
    assert not Job.objects.exists()


def test_paths_that_clash_are_refused_at_once(buyer, page):
    assert "at least one file" in send(page, buyer, {}).text
    assert "a is both a file and a folder" in send(page, buyer, {"a": "1", "a/b": "2"}).text
    twins = {"files": [*parts({"dmesg.txt": "1"}), *parts({"dmesg.txt": "2"})]}
    answer = page.post(reverse("inspections", args=[buyer.scope]), twins)
    assert "Two files are named dmesg.txt" in answer.text
    assert not Inspection.objects.exists()


def test_a_person_places_a_file_and_takes_that_back(buyer, page):
    inspection = inspected(buyer, STRAY)
    url = link(page.get(inspection.url).text, "dmesg.txt")
    assert sorted(Group, reverse=True) == list(Group)
    assert inspection.files.first().path == "dmesg.txt"

    def faulty_after(**answers):
        assert page.post(url, answers)["Location"] == inspection.url
        jobs.run_due()
        nodes = Inspection.objects.get().answer.nodes
        return [node for node, status in nodes.items() if status == "faulty"]

    assert faulty_after(node="gpu-03") == ["gpu-02", "gpu-03"]
    assert "by a person" in page.get(url).text
    assert faulty_after(node="-another", another="gpu-04") == ["gpu-02", "gpu-04"]
    assert faulty_after(node="-none") == faulty_after(node="-found") == ["gpu-02"]
    assert "one server" in page.post(url, {"node": "-another", "another": "gpu-[1-2]"}).text
    assert Inspection.objects.get().corrections == {}
    assert InspectedFile.objects.count() == 7
    assert Event.objects.filter(action="inspection.corrected").count() == 4


def test_an_answer_that_a_correction_has_overtaken_is_never_shown(buyer, monkeypatch):
    inspection, write = inspected(buyer, STRAY), inspecting._write_files
    services.correct(buyer, inspection.id, "dmesg.txt", "gpu-03")

    def write_and_correct(*arguments):
        write(*arguments)
        services.correct(buyer, inspection.id, "dmesg.txt", "gpu-01")

    with monkeypatch.context() as patch:
        patch.setattr(inspecting, "_write_files", write_and_correct)
        inspecting.inspect_delivery(inspection.id)
    assert Inspection.objects.get().is_inspecting

    jobs.run_due()
    nodes = Inspection.objects.get().answer.nodes
    assert nodes["gpu-01"] == "faulty" != nodes["gpu-03"]
    assert InspectedFile.objects.count() == 7


def test_users_text_stays_text(buyer, page):
    mark = "<img src=x onerror=alert(1)>"
    sent = files() | {f"{mark} #?&.txt": kernel_log(9, XID)}
    sent["gpu-02/dmesg.txt"] = kernel_log(2, XID + mark)
    inspection, _ = services.start(buyer, stored({f"{mark}.zip": zipped(sent)}))
    jobs.run_due()

    answer = page.get(inspection.url).text
    odd = link(answer, "&lt;img src=x onerror=alert(1)&gt; #?&amp;.txt")
    for url in ("/", odd, *(inspection.url + end for end in ("", "files/", "inspection.html"))):
        shown = page.get(url).text
        assert "&lt;img" in shown
        assert mark not in shown


def test_its_files_stay_until_it_is_deleted(buyer, page):
    def files_after(*days):
        for day in days:
            with clock.set_to(clock.now() + timedelta(days=day)):
                apply_retention(uuid.UUID(int=0))
        return len(list(storage.names_in()))

    inspection = inspected(buyer)
    assert files_after(15, 30) == 7
    blobs.path_of(inspection.uploads["delivery.zip"]).write_text("altered")
    [problem] = fsck().problems
    assert problem.endswith(f"It is delivery.zip of inspection {inspection.id}.")

    assert "Delete the inspection of delivery.zip?" in page.post(f"{inspection.url}delete/").text
    page.post(f"{inspection.url}delete/", {"yes": ""})

    assert page.get(inspection.url).status_code == 404
    assert not InspectedFile.objects.exists()
    assert files_after(15, 23) == 0


def test_a_program_inspects_with_a_token_that_opens_no_trial(parties):
    member = parties.customer.organisation.memberships.get()
    page, own = Client(), member.organisation_id
    page.force_login(member.user)
    issued = page.post(reverse("inspection-tokens", args=[own]), {"name": "a script"}).text
    secret = re.search(r'class="secret">(.*?)<', issued)[1]
    api, url = (
        Client(headers={"Authorization": f"Bearer {secret}"}),
        f"/api/v1/organisations/{own}/inspections/",
    )

    sent = [api.post(url, {"files": parts({"delivery.zip": zipped(files())})}) for _ in range(2)]
    one = f"{url}{sent[0].json()['id']}/"
    assert [answer.status_code for answer in sent] == [201, 200]
    assert (api.get(one).json()["inspecting"], api.get(one).json()["answer"]) == (True, None)
    jobs.run_due()

    assert api.get(one).json()["answer"]["nodes"]["gpu-02"] == "faulty"
    assert api.get(url).json()["results"][0]["sentence"].startswith("1 of 3")
    assert api.get(f"{one}files/").json()["results"][0]["nodes"] == ["gpu-01"]
    assert api.get(parties.url("api-trial")).status_code == 404
    assert api.get("/api/v1/events/").json()["results"] == []
    of_a_trial = accounts.issue_token(parties.customer, "another")
    assert Client().get(one, headers={"Authorization": f"Bearer {of_a_trial}"}).status_code == 404

    token = member.organisation.tokens.get(scope=own)
    page.post(reverse("revoke-inspection-token", args=[own, token.id]), {"yes": ""})
    assert api.get(one).status_code == 401
