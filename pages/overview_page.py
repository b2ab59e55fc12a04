"""Overview: what has it learned, and can I trust it?"""

import json

import streamlit as st

from whyrec.analysis.overview.embeddings import find_neighbors
from whyrec.analysis.overview.samples import list_players
from whyrec.analysis.segment import SegmentAnalysis
from whyrec.context import RunContext
from whyrec.data.dataset import SIDES
from whyrec.data.names import capitalize_first
from whyrec.errors import WhyRecError
from whyrec.explain.pair import PairQuery
from whyrec.ingest.sources.sandbox import find_sandbox
from whyrec.ui import display, pickers, query_state, resources, sidebar, text, view_mode
from whyrec.views.mode import ViewMode
from whyrec.views.overview import sandbox as sandbox_views
from whyrec.views.overview import segment as segment_views
from whyrec.views.overview.accuracy import describe_accuracy
from whyrec.views.overview.cohorts import format_grouping
from whyrec.views.overview.interests import format_interest_table
from whyrec.views.run_summary import describe_score

selected, mode = sidebar.get_selection(), view_mode.get_mode()
overview, context = selected.run.overview, selected.run.context
names, data = context.names, context.data
sandbox = find_sandbox(data)
reads_both_sides = all(map(context.get_fields, SIDES))


def render_charts(*chart_names: str) -> None:
    with display.show_progress() as progress:
        charts = {n: overview.build_chart(n, mode=mode, progress=progress) for n in chart_names}
    display.render_charts(charts)


def render_rules() -> None:
    assert sandbox is not None
    text.render_text("The rules of this shop", "heading", data.description.terms)
    text.render_text(
        " ".join([sandbox.rules, sandbox_views.describe_best_accuracy(overview, mode)])
    )
    if overview.rule_context is None:
        text.render_info("This model does not read all attributes, so no effects are compared.")
        return
    explainer = resources.get_explainer(context, PairQuery(selected.user, selected.item))
    truth = resources.get_explainer(overview.rule_context, explainer.query)
    with display.show_progress() as progress:
        charts = {
            "true_effects": overview.build_chart("true_effects", mode=mode, progress=progress)
        }
    display.render_charts(charts | {"pair": sandbox_views.build_pair_chart(explainer, truth, mode)})


def render_interests() -> None:
    render_charts("interests")
    with display.show_progress() as progress:
        summary = overview.summarize_interests(progress)
    note = "Top-10 entries are those of a small sample. All runs on this data share the interests."
    text.render_text("What each interest is, and what it explains", "heading", note)
    text.render_table(format_interest_table(context, summary))


def render_affinity() -> None:
    if not reads_both_sides:
        raise WhyRecError("The affinity map needs a run that reads attributes on both sides.")
    fields = []
    for column, side, default in zip(
        st.columns(2), SIDES, overview.strongest_affinity, strict=True
    ):
        options = {
            f: capitalize_first(names.format_field(side, f)) for f in context.get_fields(side)
        }
        label = text.escape_markdown(f"{capitalize_first(names.get_noun(side))} field")
        fields.append(
            query_state.render_choice(
                column.selectbox, label, f"{side}_field", options, default.field
            )
        )
    display.render_chart(overview.build_chart("affinity", *fields, mode=mode), "affinity")


def render_embeddings() -> None:
    players = {"|".join(player): player for player in overview.mapped_values}
    options = {key: names.format_player(player) for key, player in players.items()}
    left, right = st.columns([2, 1], gap="medium")
    with right:
        player = players[query_state.render_choice(st.selectbox, "Neighbours of", "near", options)]
        table = find_neighbors(context, player)
        labels = list(map(names.format_player, list_players(table)))
        table = table.assign(Value=labels, Cosine=table["cosine"].round(2))
        text.render_table(table[["Value", "Cosine"]])
    with left:
        display.render_chart(overview.build_chart("embeddings", player), "embeddings")


def get_default_filters() -> list[dict[str, list[str]]]:
    """The user filter and the item filter of the segment that the tab opens with."""
    if reads_both_sides:
        return [{player.field: [player.value]} for player in overview.strongest_affinity]
    field = data.get_fields("user")[0]
    return [{field: pickers.get_common_values(data, "user", field)[0][:1]}, {}]


@st.cache_resource(max_entries=16, show_spinner=False, hash_funcs={RunContext: id})
def get_segment(context: RunContext, filters_json: str) -> SegmentAnalysis:
    return SegmentAnalysis(context, *json.loads(filters_json))


def render_segment() -> None:
    if not data.get_fields("user"):
        raise WhyRecError("A segment is chosen by user attributes, and this data has none.")
    (default_users, default_items), (left, right) = get_default_filters(), st.columns(2)
    with left:
        label = f"The segment: {data.wording.users} with"
        users = pickers.render_attribute_filter(data, "user", label, "segment", default_users)
    with right:
        label = (
            f"{capitalize_first(data.wording.items)} with (leave empty for the one in the sidebar)"
        )
        items = pickers.render_attribute_filter(data, "item", label, "group", default_items)
    if not users:
        text.render_info("Pick at least one attribute value for the segment.")
        return
    segment = get_segment(context, json.dumps([users, items or [selected.item]]))
    view = segment_views.SegmentView(segment, mode)
    with st.container(horizontal=True, wrap=False):
        note = f"{len(segment.items):,} of the {data.wording.items}. {describe_score(context)}"
        text.render_text(view.title, "heading", note)
        display.render_report_button(context, view.render_report, "segment", view.title)
    text.render_table(view.format_scores())
    with st.spinner("Measuring…"):
        charts = {f"segment_{name}": view.build_chart(name) for name in segment_views.CHART_NAMES}
    display.render_charts(charts)


def render_cohorts() -> None:
    with display.show_progress() as progress:
        groupings = overview.get_table("cohorts", progress)[["side", "field"]].drop_duplicates()
    options = {f"{s}|{field}": format_grouping(context, s, field) for s, field in groupings.values}
    key = query_state.render_choice(st.selectbox, "Group by", "cohort", options, width=360)
    display.render_chart(overview.build_chart("cohorts", *key.split("|", 1), mode=mode), "cohorts")


def render_faithfulness() -> None:
    # Separate calls, so that the first chart appears while the others are computed.
    render_charts("forgetting")
    render_charts(*mode.choose(("deletion", "mechanisms"), ("deletion",)))
    if mode is ViewMode.EXPERT and context.model.has_gradients:
        view = resources.get_view(context, selected.query)
        chart = resources.get_chart(view, "second_opinion")
        text.render_text(f"A second opinion, on the sidebar's pair: {view.format_title()}", "label")
        display.render_chart(chart, "second_opinion")
        display.render_equation("gradients")


text.render_text(f"What {context.title} has learned", "title", describe_accuracy(context, mode))
display.render_caveats(context)
tabs = {
    "rules": ("Rules", render_rules),
    "importance": ("What matters", lambda: render_charts("fields", "values")),
    "interests": ("Interests", render_interests),
    "affinity": ("What goes together", render_affinity),
    "embeddings": ("Embedding map", render_embeddings),
    "segment": ("Why this for this segment?", render_segment),
    "cohorts": (mode.choose("Cohorts", "Whom it serves best"), render_cohorts),
    "trust": ("Can I trust it?", render_faithfulness),
}
if sandbox is None:
    del tabs["rules"]
if context.model.get_embeddings() is None:
    del tabs["embeddings"]
if not overview.has_held_out:
    del tabs["cohorts"]
labels = {key: label for key, (label, _) in tabs.items()}
tab, container = query_state.render_tabs(labels, expert=["embeddings"])
with container:
    tabs[tab][1]()
