"""Every page and report works for a newly registered model and for a wrapped function."""

import pytest
import torch

import whyrec
from tests import samples
from tests.ui.app_testing import PAGES, get_alerts, get_html, iterate_tabs
from whyrec.models.graph_model import GraphRecommender
from whyrec.models.registry import MODELS
from whyrec.models.settings import GRAPH_DEFAULTS, Settings
from whyrec.models.spec import ModelSpec

pytestmark = pytest.mark.usefixtures("fewer_rows")
MODEL_FILE = """
import whyrec
from tests import samples

def score(users, items):
    return 100.0 * (users["age"] == "young") * (items["kind"] == "toy") + items["tags"].isna()

run = whyrec.wrap(score, *samples.make_shop_frames(), name="ranker")
"""


class Towers(torch.nn.Module):
    linear = None

    def __init__(self, tokens, dim):
        super().__init__()
        self.embedding = torch.nn.Embedding(tokens, dim)

    def forward(self, user, item, uniform=None):
        sums = [(s.embed_nodes(self.embedding) * s.mask[..., None]).sum(-2) for s in (user, item)]
        return (sums[0].tanh() * sums[1].tanh()).sum(-1), None


class TwoTowers(GraphRecommender):
    def __init__(self, split, settings, vocabulary):
        super().__init__(split, settings, vocabulary)
        self.network = Towers(len(self.vocabulary), settings.dim)


@pytest.fixture(params=["registered", "wrapped"])
def run(request, shop, home, tmp_path, monkeypatch):
    whyrec.train(shop, "fm", config=samples.QUICK_CONFIG)
    if request.param == "registered":
        monkeypatch.setitem(
            MODELS, "towers", ModelSpec("Towers", TwoTowers, Settings(), GRAPH_DEFAULTS)
        )
        return whyrec.load_run(whyrec.train(shop, "towers", config=samples.QUICK_CONFIG).id)
    from whyrec.server.runs import get_model_file_run

    (tmp_path / "model.py").write_text(MODEL_FILE)
    monkeypatch.setenv("WHYREC_MODEL", str(tmp_path / "model.py"))
    return get_model_file_run()


def test_every_page_and_report_renders(run):
    other = whyrec.load_run("shop/fm")
    expected = (*run.caveats, *other.caveats)
    for page in PAGES:
        for tab, app in iterate_tabs(page, run=run.id, user="u3", item="i1"):
            assert (
                'class="wr-title"' in get_html(app) and app.session_state["link"]["run"] == run.id
            )
            assert [a for a in get_alerts(app) if not a.endswith(expected)] == [], (page, tab)
    reports = (
        run.explain("u3", "i1").to_html(),
        run.what_if("u3", "i1", add=[("item", "kind", "tea")]).to_html(),
        run.segment({"age": "young"}, {"kind": "toy"}).to_html(),
        whyrec.compare(run, other).to_html(user="u3", item="i1"),
    )
    assert all(run.id in report for report in reports)
