import io
from datetime import timedelta

import pytest

from acceptance.common import blobs, clock, storage
from acceptance.jobs import services as jobs
from acceptance.retention.strays import remove_strays
from acceptance.trials.storing import transfers
from tests.acceptance.parties import browser_of, rates

CONTENT = rates(101, 102)["rates.csv"].encode()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(transfers, "PIECE_BYTES", 25)


def post(actor, number=None, **fields):
    fields = {"fingerprint": "1 rates.csv", "size": len(CONTENT), **fields}
    if number is not None:
        fields = {"number": number, "piece": io.BytesIO(CONTENT[25 * number :][:25]), **fields}
    return browser_of(actor).post("/transfers/", fields).json()


def receipt_for(actor):
    for number in post(actor)["missing"]:
        post(actor, number)
    assert post(actor)["missing"] == []
    jobs.run_due()
    return post(actor)["receipt"]


def test_an_upload_goes_on_where_it_ended(agreed):
    run = agreed.run({})
    for number in (2, 0, 0):
        post(agreed.supplier, number)

    assert post(agreed.supplier)["missing"] == [1]
    assert post(agreed.supplier, fingerprint="2 rates.csv")["missing"] == [0, 1, 2]
    assert post(agreed.customer)["missing"] == [0, 1, 2]

    sent = {"transferred": f"{receipt_for(agreed.supplier)} my logs/rates.csv"}
    browser_of(agreed.supplier).post(agreed.url("run", run.name), sent)

    file = run.files.get(path="my logs/rates.csv")
    assert blobs.verified_path(file.sha256).read_bytes() == CONTENT
    assert [name[-6:] for name in storage.names_in(transfers.FOLDER)] == ["joined"]


def test_a_receipt_is_only_its_senders(agreed):
    run = agreed.run({})
    sent = {"transferred": f"{receipt_for(agreed.customer)} rates.csv"}

    page = browser_of(agreed.supplier).post(agreed.url("run", run.name), sent)

    assert "The upload of rates.csv is gone" in page.text
    assert not run.files.exists()


def test_a_short_piece_and_too_large_a_file_are_refused(agreed):
    assert "did not arrive whole" in post(agreed.supplier, 0, piece=io.BytesIO(b"short"))["detail"]
    assert "at most 32 GiB" in post(agreed.supplier, size=2**40)["detail"]
    assert post(agreed.supplier)["missing"] == [0, 1, 2]


def test_abandoned_pieces_are_removed(agreed):
    post(agreed.supplier, 0)
    remove_strays()
    assert post(agreed.supplier)["missing"] == [1, 2]

    with clock.set_to(clock.now() + timedelta(days=4)):
        remove_strays()

    assert post(agreed.supplier)["missing"] == [0, 1, 2]
