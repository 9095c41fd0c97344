import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from PIL import Image

from acceptance.accounts import logos
from acceptance.accounts.models import Organisation
from acceptance.backup.references import named_files
from acceptance.common import blobs
from acceptance.common.errors import Refused
from tests.acceptance.parties import PASSWORD, browser_of, organisation, picture


def test_only_the_upright_pixels_of_a_logo_are_kept(db):
    buyer, exif = organisation("buyer"), Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "The designer's name"  # lying on its side, and its artist
    photo = picture("JPEG", (400, 1200), "CMYK", exif=exif) + b"Trailing words"
    answers = {"legal_name": " Buyer  Ltd", "logo": SimpleUploadedFile("logo.png", photo)}
    browser, page = browser_of(buyer), reverse("letterhead", args=[buyer.scope])

    assert "The present logo" in browser.post(page, answers, follow=True).text

    saved = Organisation.objects.get()
    kept = blobs.verified_path(saved.logo).read_bytes()
    shown = Image.open(io.BytesIO(kept))
    assert (saved.legal_name, shown.format, shown.size) == ("Buyer Ltd", "PNG", (540, 180))
    assert b"designer" not in kept
    assert b"Trailing" not in kept
    assert [sha256 for sha256, *_ in named_files()] == [saved.logo]
    browser.post(page, {"legal_name": "Buyer plc"})
    assert Organisation.objects.get().logo == saved.logo
    browser.post(page, {"legal_name": "Buyer plc", "remove_logo": "on"})
    assert not list(named_files())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"<svg xmlns='http://www.w3.org/2000/svg'/>", "export it as a PNG"),
        (lambda: picture()[:-40], "damaged or cut short"),
        (lambda: picture(size=(6000, 5000), mode="1"), "at most 25 megapixels"),
        (lambda: bytes(logos.MOST_BYTES + 1), "at most 5 MiB"),
        (lambda: picture(colour="white"), "would not show on white paper"),
    ],
)
def test_a_file_that_is_no_usable_logo_is_refused_with_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)  # as after the first report

    with pytest.raises(Refused, match=cause):
        logos.plain_picture(io.BytesIO(content()))


def test_a_job_title_is_asked_for_until_it_is_known_and_is_signed(parties):
    version, browser = parties.propose(), browser_of(parties.customer)
    page = parties.url("sign-plan", version.number)
    assert "Your job title" in browser.get(page).text

    browser.post(page, {"password": PASSWORD, "job_title": "Head of Procurement"})

    assert version.proposal.statements.get().terms["job_title"] == "Head of Procurement"
    later = parties.propose(version.source.replace("100 GB", "90 GB"))
    assert "Your job title" not in browser.get(parties.url("sign-plan", later.number)).text
