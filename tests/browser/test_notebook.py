"""Notebook output is small after the first, and still draws its charts offline."""

import sys
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from whyrec.views.charts import notebook

MAX_OUTPUT_BYTES = 200_000


@pytest.fixture(autouse=True)
def new_kernel(monkeypatch):
    monkeypatch.setattr(notebook, "_embedding_cell", None)


def test_later_outputs_are_small_and_draw_in_any_order(page, demo, tmp_path):
    first, second = (
        demo(model).explain("7", "129005")._repr_html_() for model in ("gnna2", "lnnsr")
    )
    assert len(second.encode()) < MAX_OUTPUT_BYTES < len(first)
    path = tmp_path / "notebook.html"
    module_loader = "<script>window.define = Object.assign(() => {}, {amd: {}})</script>"
    for outputs in (first + second, second + first):
        path.write_text(f"<meta charset=utf-8>{module_loader}{outputs}", "utf-8")
        page.goto(path.as_uri())
        expect(page.locator(".js-plotly-plot")).to_have_count(outputs.count('role="img"'))
        expect(page.locator("[role=img] table")).to_have_count(0)
    path.write_text(second, "utf-8")
    page.goto(path.as_uri())
    expect(page.locator("[role=img] table").first).to_be_visible()


def test_running_the_first_cell_again_embeds_plotly_again(monkeypatch):
    def embeds_plotly(cell_id, execution_count):
        header = {"metadata": {"cellId": cell_id}}
        shell = SimpleNamespace(parent_header=header, execution_count=execution_count)
        monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
        return len(notebook.render_notebook_output("Title", [])) > MAX_OUTPUT_BYTES

    executions = [("a", 1), ("a", 1), ("b", 2), ("a", 3), ("a", 3), ("b", 4)]
    assert [embeds_plotly(*cell) for cell in executions] == [True, False, False, True, False, False]
