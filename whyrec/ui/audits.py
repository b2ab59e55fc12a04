"""Cached audits, which all sessions share, and the components of their first screen."""

import threading
from collections.abc import Iterable

import streamlit as st
from cachetools import LRUCache, cached
from cachetools.func import lru_cache

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.context import RunContext
from whyrec.progress import ProgressCallback
from whyrec.ui import text
from whyrec.views.audit.findings import Finding
from whyrec.views.audit.served import create_audit_view
from whyrec.views.audit.view import MetricTile


@cached(LRUCache(16), key=lambda context, k, progress: (context, k), lock=threading.Lock())
def get_audit(context: RunContext, k: int, progress: ProgressCallback) -> AuditAnalysis:
    """Audit in this process, so that a visitor cannot start worker processes."""
    return AuditAnalysis(context, k, workers=1, progress=progress)


get_view = lru_cache(maxsize=32)(create_audit_view)
get_item_audience = lru_cache(maxsize=32)(ItemAudience)


def render_metric_tiles(tiles: Iterable[MetricTile]) -> None:
    styles = ("label", "figure", "note")
    cells = ("".join(map(text.format_block, tile, styles, strict=True)) for tile in tiles)
    st.html(f'<div class="wr-tiles">{"".join(f"<div>{cell}</div>" for cell in cells)}</div>')


def render_finding(finding: Finding) -> None:
    """A fault is highlighted; the absence of one is not."""
    classes = "wr-alert" if finding.is_fault else "wr-alert wr-info"
    body = text.format_block(finding.title, "heading") + text.format_block(finding.text, "note")
    st.html(f'<div class="{classes}">{body}</div>')
