"""Network: the live diagram of the selected pair, with interventions."""

import streamlit as st

from whyrec.errors import WhyRecError
from whyrec.explain.pair import ScoredPair
from whyrec.locations import get_app_root
from whyrec.ui import diagram, query_state, resources, sidebar, text
from whyrec.views.diagram.registry import DIAGRAM_MODELS, create_diagram
from whyrec.views.diagram.state import DiagramState


def render_alternatives(dataset: str, title: str) -> None:
    """Offer the runs on `dataset` that have a diagram, since the run called `title` has none."""
    text.render_info(f"{title} has no network to take apart. GNN-A² and LNNSR do.")
    entries = [entry for entry in resources.list_entries(dataset) if not entry.metadata.policy]
    for model in DIAGRAM_MODELS:
        if entry := next((entry for entry in entries if entry.metadata.model == model), None):
            st.button(
                text.escape_markdown(f"Show {sidebar.get_run_labels([entry])[entry.metadata.id]}"),
                key=f"show_{model}",
                on_click=query_state.select_values,
                kwargs={"run": entry.metadata.id},
            )


@st.fragment
def render_network(pair: ScoredPair) -> None:
    """A fragment, so that an action in the diagram does not rerun the sidebar."""
    # The container keeps the component's position, and so its focus, with or without an alert.
    alerts = st.container(key="network_alerts")
    try:
        network = create_diagram(pair, diagram.read_state())
    except WhyRecError as error:
        with alerts:
            text.render_alert(f"{error} Showing the network unchanged.")
        query_state.set_values(intervention=None)
        network = create_diagram(pair, diagram.read_state())
    assert network is not None
    with st.container(key="network", gap="xsmall"):
        diagram.render_diagram(network, "diagram")
        diagram.render_ranking(network)
    query_state.write_url()


st.html(get_app_root() / "assets" / "network.css")
selection = sidebar.get_selection()
view = resources.get_view(selection.run.context, selection.query)
text.render_text(view.format_title(), "title")
if create_diagram(view.explainer, DiagramState()) is None:
    render_alternatives(view.context.metadata.dataset, view.context.title)
else:
    render_network(view.explainer)
