import io
import shutil
import ssl
import subprocess
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from whyrec.errors import WhyRecError
from whyrec.ingest.loading import load_dataset
from whyrec.ingest.sources import download
from whyrec.ingest.sources.registry import KNOWN_DATASETS, is_downloaded


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


ARCHIVE = create_zip(
    {
        "ml-100k/u.data": "1\t9\t5\t100\n1\t8\t2\t200\n",
        "ml-100k/u.user": "1|40|F|none|02139\n",
        "ml-100k/u.item": "9|Fog (1950)||||0|1|1" + "|0" * 16 + "\n",
    }
)
COMPLETE, MISSING, TRUNCATED = (
    (200, ARCHIVE, None),
    (404, b"", None),
    (200, ARCHIVE[:100], len(ARCHIVE)),
)


class ArchiveHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        queue = self.server.responses[self.path]
        response = queue.pop(0) if len(queue) > 1 else queue[0]
        if response is None:
            return
        status, body, length = response
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_RETRY_DELAYS", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.request_count = 0
        server.responses = {"/first": [COMPLETE], "/second": [MISSING]}
        first, second = (
            f"http://127.0.0.1:{server.server_port}{path}" for path in server.responses
        )
        local = replace(KNOWN_DATASETS["ml-100k"], url=first, mirrors=(second,))
        monkeypatch.setitem(KNOWN_DATASETS, "ml-100k", local)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_dataset_is_downloaded_once_with_progress(server):
    steps = []
    assert not is_downloaded("ml-100k")
    data = load_dataset("ml-100k", progress=lambda fraction, step: steps.append((fraction, step)))
    assert data.users.loc["1"].tolist() == ["female", "35-44", "none", "New England"]
    assert data.items.loc["9"].tolist() == ["Fog (1950)", "Action|Adventure", "1950s"]
    assert steps[0] == (0, "Downloading MovieLens 100K")
    fractions = [fraction for fraction, _ in steps]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert is_downloaded("ml-100k")
    assert load_dataset("ml-100k").fingerprint == data.fingerprint
    assert server.request_count == 1


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (None, "no connection"),
        ((403, b"", None), "answered 403"),
        (TRUNCATED, "the transfer was cut off"),
        ((200, b"<html>Log in to the wifi</html>", None), "is not MovieLens 100K"),
        ((200, create_zip({"other.csv": "a,b"}), None), "is not MovieLens 100K"),
        ((200, ARCHIVE.replace(b"02139", b"99999"), None), "is not MovieLens 100K"),
    ],
)
def test_a_failed_download_leaves_no_file_and_gives_instructions(
    server, tmp_path, response, reason
):
    server.responses["/first"] = [response]
    with pytest.raises(WhyRecError, match=rf"{reason}.* Get \S+/ml-100k\.zip .* give the path"):
        load_dataset("ml-100k")
    assert not list((tmp_path / "downloads").iterdir())


@pytest.mark.parametrize(
    ("first", "second", "requests"),
    [
        ([TRUNCATED, (503, b"", None), COMPLETE], MISSING, 3),
        ([TRUNCATED], COMPLETE, 4),
        ([MISSING], COMPLETE, 2),
        ([(200, b"<html>", None)], COMPLETE, 2),
    ],
)
def test_transient_failures_are_retried_before_the_mirror(server, first, second, requests):
    server.responses = {"/first": list(first), "/second": [second]}
    assert len(load_dataset("ml-100k").interactions) == 2 and server.request_count == requests


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_bad_certificate_is_named_and_never_accepted(server, tmp_path, monkeypatch):
    pem = str(tmp_path / "self-signed.pem")
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", pem, "-out", pem + ".crt"]
    subprocess.run(["openssl", "req", "-x509", "-subj", "/CN=127.0.0.1", *key], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem + ".crt", pem)
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        threading.Thread(target=secure.serve_forever, args=(0.01,), daemon=True).start()
        url = f"https://127.0.0.1:{secure.server_port}/first"
        monkeypatch.setitem(KNOWN_DATASETS, "ml-100k", replace(KNOWN_DATASETS["ml-100k"], url=url))
        with pytest.raises(WhyRecError, match=r"certificate could not be verified; .* 404"):
            load_dataset("ml-100k")
        server.responses["/second"] = [COMPLETE]
        assert len(load_dataset("ml-100k").interactions) == 2
        secure.shutdown()


def test_only_the_small_latest_release_allows_redistribution(write_files):
    files = {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,9,4.5,100\n1,8,2,200\n",
        "movies.csv": "movieId,title,genres\n9,Fog (1950),Drama\n",
    }
    assert (
        "may be redistributed"
        in load_dataset(write_files(files, "ml-latest-small")).description.terms
    )
    assert "No redistribution" in load_dataset(write_files(files, "ml-20m")).description.terms
    assert "No redistribution" in KNOWN_DATASETS["ml-100k"].terms


def test_a_dataset_without_a_url_gives_instructions(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path))
    with pytest.raises(WhyRecError, match=r"Get raw_sample\.csv"):
        load_dataset("taobao")
