"""The MovieLens setup, against a local HTTP server."""

import threading
import time
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from streamlit import config

import whyrec
from tests import samples
from tests.ui.app_testing import follow_link, get_alerts, get_html, get_visible_text, open_page
from whyrec.ingest.sources.registry import KNOWN_DATASETS, is_downloaded
from whyrec.store import jobs

pytestmark = pytest.mark.usefixtures("fewer_rows")

DATASET = "ml-100k"


def write_archive(path):
    """Write the generated shop to `path`, in MovieLens 100K's layout."""
    interactions, user_table, item_table = samples.make_shop_frames()
    ratings = [
        f"{r.user_id[1:]}\t{r.item_id[1:]}\t{r.rating:.0f}\t{r.Index}"
        for r in interactions.itertuples()
    ]
    users = [
        f"{n}|{20 if age == 'young' else 60}|F|none|02139" for n, age in user_table["age"].items()
    ]
    genres = ["0|1|0" if kind == "toy" else "0|0|1" for kind in item_table["kind"]]
    films = [f"{n}|Picture {n} (1950)||||{genre}" + "|0" * 16 for n, genre in enumerate(genres)]
    with zipfile.ZipFile(path, "w") as archive:
        for name, lines in {"u.data": ratings, "u.user": users, "u.item": films}.items():
            archive.writestr(f"ml-100k/{name}", "\n".join(lines) + "\n")


@pytest.fixture
def archive_path(home, tmp_path, monkeypatch):
    """The path that a local server serves as the archive. The file does not exist yet."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        url = f"http://127.0.0.1:{server.server_port}/films.zip"
        monkeypatch.setitem(KNOWN_DATASETS, DATASET, replace(KNOWN_DATASETS[DATASET], url=url))
        threading.Thread(target=server.serve_forever).start()
        yield tmp_path / "films.zip"
        server.shutdown()
    for job in jobs.list_jobs():
        job.cancel()


def test_setup_downloads_trains_and_opens_an_explanation(archive_path):
    app = open_page()
    app.selectbox(key="widget_dataset").set_value(DATASET).run()
    assert KNOWN_DATASETS[DATASET].terms in get_visible_text(app) and not is_downloaded(DATASET)
    app.main.button[0].click().run()
    assert "could not be downloaded" in get_alerts(app)[0] and not jobs.list_jobs()

    write_archive(archive_path)
    app.main.button[0].click().run()
    assert [job.state for job in jobs.list_jobs()] == ["running"] * 2 and len(
        app.get("progress")
    ) == 2
    deadline = time.monotonic() + 300
    while any(job.state == "running" for job in jobs.list_jobs()) and time.monotonic() < deadline:
        time.sleep(0.5)
    app = follow_link(open_page(), **app.session_state["link"])
    selection = app.session_state["selection"]
    assert (selection.user, selection.item) == selection.run.overview.get_opening_pair()
    assert "Picture" in get_html(app) and app.get("plotly_chart")
    runs = whyrec.list_runs().query("dataset == @DATASET")
    assert sorted(runs["model"]) == ["gnna2", "lnnsr"]
    assert "get films" not in get_visible_text(app)


def test_view_only_app_does_not_offer_the_setup(archive_path):
    write_archive(archive_path)
    config.set_option("server.address", "0.0.0.0")
    app = open_page(dataset=DATASET)
    assert "Unknown dataset" in get_alerts(app)[0] and "get films" not in get_visible_text(app)
    assert not is_downloaded(DATASET)
