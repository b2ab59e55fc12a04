"""A comparison as one HTML file."""

from collections.abc import Iterator

from whyrec.comparison.user_change import UserListChange
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.views.charts.report import (
    render_figure,
    render_heading,
    render_page,
    render_paragraph,
    render_provenance,
    render_table,
)
from whyrec.views.comparison import changes
from whyrec.views.comparison.ablation import AblationView
from whyrec.views.comparison.accuracy import list_accuracy_notes
from whyrec.views.comparison.modules import ModulesView
from whyrec.views.comparison.pair import PairComparisonView
from whyrec.views.comparison.user_change import UserChangeView
from whyrec.views.comparison.view import ComparisonView
from whyrec.views.mode import ViewMode


def render_report(view: ComparisonView, user: str | None, item: str | None) -> str:
    parts = [render_paragraph(caveat, "warning") for caveat in view.list_caveats()]
    for title in view.version_titles:
        parts += _render_changes(view, title, user)
    parts += _render_accuracy(view)
    if view.mode is ViewMode.EXPERT:
        parts += _render_variants(view)
    parts += _render_disagreements(view)
    if user is not None and item is not None:
        parts += _render_pair(view, user, item)
    parts += render_provenance((run.context for run in view.runs.values()), view.mode)
    return render_page(" vs ".join(view.runs), parts)


def _render_accuracy(view: ComparisonView) -> Iterator[str]:
    yield render_heading("Accuracy")
    yield from map(render_paragraph, list_accuracy_notes(view.accuracy))
    for group in (group for group in view.accuracy_views if group.metrics):
        yield render_table(group.format_table(group.metrics[0]))
        yield render_paragraph(group.protocol_note, "note")
        yield from map(render_figure, group.build_charts().values())
    if view.accuracy_views and view.mode is ViewMode.EXPERT:
        columns = ["run", "metric", "mean", "spread", "difference", "margin", "verdict"]
        yield render_table(view.accuracy.metrics[columns].replace({"metric": METRIC_LABELS}))


def _render_variants(view: ComparisonView) -> Iterator[str]:
    if full_run := view.analysis.full_run:
        modules = ModulesView(full_run.context, view.analysis.compare_modules())
        yield render_heading("Each module")
        yield render_paragraph(f"{modules.headline}. {modules.note}")
        yield render_table(modules.format_table())
        yield render_figure(modules.build_chart())
    if ablation := view.analysis.get_ablation():
        variants = AblationView(ablation)
        yield render_heading("All variants")
        yield render_paragraph(f"{variants.title}. {variants.accuracy.protocol_note}")
        yield render_table(variants.format_table(variants.accuracy.metrics[0]))
        for name in ("differences", "lists", "cohorts"):
            yield render_figure(variants.build_chart(name))


def _render_changes(view: ComparisonView, title: str, user: str | None) -> Iterator[str]:
    list_changes = view.analysis.get_changes(view.runs[title])
    changes_view = changes.ChangesView(list_changes)
    yield render_heading(f"What changed from {view.first_title} to {title}")
    yield render_paragraph(f"{changes_view.headline} {changes_view.details}")
    yield from (render_figure(changes_view.build_chart(name)) for name in changes.CHART_NAMES)
    if user is not None and str(user) in list_changes.catalogue.users:
        user_view = UserChangeView(UserListChange(list_changes, user))
        yield render_heading(user_view.format_title(private=True), 3)
        yield render_paragraph(f"{user_view.headline} {user_view.details}")
        yield render_table(user_view.format_table())
        if view.mode is ViewMode.EXPERT:
            yield render_figure(user_view.build_chart())


def _render_disagreements(view: ComparisonView) -> Iterator[str]:
    yield render_heading("Where they disagree")
    yield render_table(view.format_agreement())
    yield render_paragraph(view.describe_agreement(), "note")
    for title in view.other_titles:
        table, note = view.format_disagreements(title, private=True)
        yield render_heading(f"The largest gaps against {title}", 3)
        yield render_paragraph(note, "note")
        headings = ["Pair", view.first_title, title]
        yield render_table(table[["pair", "a", "b"]].set_axis(headings, axis=1))


def _render_pair(view: ComparisonView, user: str, item: str) -> Iterator[str]:
    # If no run has the pair, the first run's explainer raises the error that names the id.
    contexts = view.select_contexts(user, item) or {"": view.analysis.first.context}
    query = PairQuery(user, item)
    explainers = {title: PairExplainer(context, query) for title, context in contexts.items()}
    pair = PairComparisonView(explainers, view.mode, view.seed_title)
    yield render_heading(pair.format_title(private=True))
    yield render_paragraph(pair.describe_gaps(), "note")
    yield render_table(pair.format_scores())
    yield from map(render_paragraph, pair.list_summaries())
    for name in pair.chart_titles:
        yield from map(render_figure, pair.build_charts(name))
