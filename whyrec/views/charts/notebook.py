"""Results as notebook output. Only the first output of a kernel embeds Plotly's 5 MB script."""

import sys
from collections.abc import Iterable

from plotly.offline import get_plotlyjs

from whyrec.views.charts.report import render_body

_embedding_cell: tuple[object, object] | None = None
"""The cell id and execution count of the output that holds the script."""


def render_notebook_output(title: str, parts: Iterable[str]) -> str:
    """Render `parts` for `_repr_html_`. Until Plotly is loaded, each chart shows its table."""
    if not _claim_embedding():
        return render_body(title, parts)
    # Hiding `define` makes the bundle set window.Plotly even where the notebook uses RequireJS.
    script = f"<script>(function (define) {{ {get_plotlyjs()}\n}}).call(window)</script>"
    return script + render_body(title, parts)


def _claim_embedding() -> bool:
    """Whether this output must embed the script: it is the first, or it replaces the first."""
    global _embedding_cell
    cell_id, execution_count = _get_current_cell()
    if _embedding_cell is not None:
        embedding_id, embedding_count = _embedding_cell
        if cell_id is None or cell_id != embedding_id or execution_count == embedding_count:
            return False
    _embedding_cell = cell_id, execution_count
    return True


def _get_current_cell() -> tuple[object, object]:
    """Return the id and execution count of the running Jupyter cell, or (None, None)."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell_id = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
    return cell_id, getattr(shell, "execution_count", None)
