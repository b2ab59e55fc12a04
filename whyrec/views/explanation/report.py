"""One pair's HTML report. After edits, it shows the pair before and after them."""

from html import escape

import pandas as pd

from whyrec.data.names import capitalize_first
from whyrec.explain.edits import Edits
from whyrec.views.charts import notebook, report
from whyrec.views.explanation.edit_text import describe_edits
from whyrec.views.explanation.effect_charts import build_edit_chart
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.mode import ViewMode
from whyrec.views.run_summary import describe_score


def render_report(
    view: ExplanationView,
    private: bool = True,
    initial_edits: Edits | None = None,
    edits: Edits | None = None,
) -> str:
    """The page. `private` leaves out the user's display name.

    By default, all of the pair's edits are the change. For a visitor, `initial_edits` make the
    user, and only the further `edits` are.
    """
    if edits is None:
        edits = Edits() if view.is_visitor else view.explainer.edits
    parts = _render_overview(view, Edits() if initial_edits is None else initial_edits, edits)
    if view.mode is ViewMode.EXPERT:
        parts.append(report.render_figure(view.build_chart("interactions")))
        for section in view.mechanism_view.sections.values():
            parts.append(report.render_heading(f"Inside the model: {section.title}"))
            parts += [report.render_figure(view.build_chart(name)) for name in section.charts]
    parts += report.render_provenance([view.context], view.mode)
    return report.render_page(view.format_title(private), parts)


def render_notebook_html(view: ExplanationView) -> str:
    """The score and its reasons, without the mechanisms."""
    parts = _render_overview(view, Edits(), view.explainer.edits)
    return notebook.render_notebook_output(view.format_title(private=True), parts)


def _render_overview(view: ExplanationView, initial_edits: Edits, edits: Edits) -> list[str]:
    meaning, rank = describe_score(view.context), capitalize_first(view.rank_text)
    if view.shows_verdict:
        result, facts = view.score_text, f"{view.verdict_text}. {rank}."
    else:
        result, facts = view.list_rank_parts[0], f"{rank}. Its score is {view.score_text}."
    parts = [
        report.render_paragraph(result, "score"),
        report.render_paragraph(facts),
        report.render_paragraph(
            view.mode.choose(f"{view.context.title}. {meaning}", meaning), "note"
        ),
        report.render_paragraph(view.outcome_text, "note"),
        *(report.render_paragraph(note, "warning") for note in view.notes),
    ]
    if edits:
        parts += _render_change(view.with_edits(initial_edits), view, edits)
    parts.append(report.render_heading("After the edits" if edits else "What moved the score"))
    parts += [*_render_reasons(view), report.render_figure(view.build_chart("graph"))]
    if view.mode is ViewMode.EXPERT and "history_effects" in view.chart_names:
        parts.append(report.render_figure(view.build_chart("history_effects")))
    return parts


def _render_reasons(view: ExplanationView) -> list[str]:
    details = "".join(f"<li>{escape(detail)}</li>" for detail in view.details)
    chart = view.build_chart(view.reasons_chart_name)
    return [
        report.render_paragraph(view.headline),
        f"<ul>{details}</ul>",
        report.render_figure(chart),
    ]


def _render_change(before: ExplanationView, after: ExplanationView, edits: Edits) -> list[str]:
    rows = [
        (label, view.rank_text, view.score_text, view.verdict_text)
        for label, view in (("Before", before), ("After", after))
    ]
    table = pd.DataFrame(rows, columns=["", "Rank", "Score", "Verdict"])
    return [
        report.render_heading("What changed"),
        report.render_paragraph(describe_edits(after.context, edits)),
        report.render_table(table if after.shows_verdict else table.drop(columns="Verdict")),
        report.render_figure(build_edit_chart(before, after, edits)),
        report.render_heading("Before the edits"),
        *_render_reasons(before),
    ]
