import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from acceptance.environment import s3_storage


class EmptyBucket(BaseHTTPRequestHandler):
    """A stand-in for S3 that has only the bucket `evidence`. Like S3, it answers HEAD bare."""

    def do_HEAD(self):
        self.answer(404, b"")

    def do_GET(self):
        if self.path.startswith("/evidence?"):
            self.answer(
                200, b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
            )
        else:
            self.answer(404, b"<Error><Code>NoSuchBucket</Code></Error>")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def s3_url(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyBucket) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(("bucket", "status"), [("evidence", 200), ("misspelt", 503)])
def test_a_portal_is_not_ready_without_its_bucket(db, client, settings, s3_url, bucket, status):
    storage = s3_storage(f"{s3_url}/{bucket}/portal")
    storage["OPTIONS"] |= {"access_key": "test", "secret_key": "test", "region_name": "us-east-1"}
    settings.STORAGES = {**settings.STORAGES, "default": storage}

    answer = client.get("/readyz")

    assert (answer.status_code, answer.json()["checks"]["storage"]) == (status, status == 200)
