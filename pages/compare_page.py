"""Compare: how do runs differ, and what does each module add?"""

from functools import partial

import streamlit as st

from whyrec.ui import display, query_state, sidebar, text, view_mode
from whyrec.ui.comparing import changes, modules, pair, runs, selection, variants
from whyrec.views.comparison.report import render_report

selected = sidebar.get_selection()
user, item = selected.user, selected.item

header = st.container(horizontal=True, wrap=False)
with header:
    title = view_mode.select_for_mode("How do these runs differ?", "How do the models differ?")
    text.render_text(title, "title")
view = selection.render_run_picker(selected.run)
with header:
    report_pair = (
        (user, item) if selected.query.user and view.select_contexts(user, item) else (None, None)
    )
    create_html = partial(render_report, view, *report_pair)
    display.render_report_button(view.analysis.first.context, create_html, "vs", *view.other_titles)

tabs = {
    "changes": ("What changed", partial(changes.render_changes_tab, view, user)),
    "accuracy": ("Accuracy", partial(runs.render_accuracy_tab, view)),
    "modules": ("Each module", partial(modules.render_modules_tab, view.analysis)),
    "variants": ("All variants", partial(variants.render_variants_tab, view.analysis)),
    "pair": ("This pair", partial(pair.render_pair_tab, view, selected)),
    "disagreement": ("Where they disagree", partial(runs.render_disagreement_tab, view)),
}
if not view.version_titles:
    del tabs["changes"]
if not view.analysis.full_run:
    del tabs["modules"]
if not view.analysis.ablated_run:
    del tabs["variants"]
labels = {key: label for key, (label, _) in tabs.items()}
tab, container = query_state.render_tabs(labels, expert=("modules", "variants"))
with container:
    for caveat in view.list_caveats() if tab in ("pair", "disagreement") else ():
        text.render_alert(caveat)
    tabs[tab][1]()
