"""The public results of `Run.audit`."""

from functools import cached_property
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.fixes import get_penalty_curve
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.analysis.audit.served import ServedAudit
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.export import to_json_value, write_optional_file
from whyrec.locations import PathArgument
from whyrec.views.audit import charts
from whyrec.views.audit.causes import describe_item
from whyrec.views.audit.fixes import build_tradeoff_chart
from whyrec.views.audit.served import create_audit_view, describe_entry
from whyrec.views.charts.chart import require_figure
from whyrec.views.mode import ViewMode

_CHART_NAMES = ("exposure", "tradeoff", "cohorts", *charts.ITEM_CHART_BUILDERS)


class ItemView:
    """Who gets one item, among an audit's users. `Audit.item` returns one.

    In `traits`, `leading_items` and `displacers`, the columns `audience` and `everyone` are the
    shares of users for whom a row is true.
    """

    def __init__(self, analysis: ItemAudience) -> None:
        self.analysis = analysis

    @property
    def summary(self) -> str:
        """The item's exposure beside that of equally popular items, with the cause of a gap."""
        return describe_item(self.analysis, ViewMode.EXPERT)

    @property
    def audience(self) -> pd.DataFrame:
        """user_id, score and whether it is `shown`, for its recipients and then the best scores."""
        return self.analysis.audience

    @property
    def traits(self) -> pd.DataFrame:
        """The user attribute values that are significantly more frequent in the audience."""
        return self.analysis.traits

    @property
    def leading_interests(self) -> pd.DataFrame:
        """The interests that raise its score in the audience: interest, mean effect and error."""
        return self.analysis.leading_interests

    @property
    def leading_items(self) -> pd.DataFrame:
        """The past items that are more frequent in the audience.

        If the model reads histories, they are sorted by their mean leave-one-out `effect`.
        """
        return self.analysis.leading_items

    @property
    def displacers(self) -> pd.DataFrame:
        """The items in the lists of the highest-scoring users who do not get this one."""
        return self.analysis.displacers


class Audit:
    """Exposure and accuracy over all top-k lists. `Run.audit` returns one.

    Attributes:
        k: The length of each list.
    """

    def __init__(self, analysis: AuditAnalysis) -> None:
        self.analysis, self.k = analysis, analysis.k
        self._view = create_audit_view(analysis)

    def __repr__(self) -> str:
        metrics = ", ".join(f"{name} {value:.4f}" for name, value in self.metrics.items())
        return f"<Audit of {self.analysis.context.id}: {metrics}>"

    @property
    def is_sample(self) -> bool:
        """Whether only a sample of the users was audited."""
        return self.analysis.is_sample

    @property
    def lists(self) -> pd.DataFrame:
        """user_id, rank and item_id; served lists add list_id, and any timestamp and score."""
        return self.analysis.lists

    @property
    def users(self) -> pd.DataFrame:
        """Per audited user: `recall` and `ndcg`, the same for popularity, and `best_sellers`.

        `best_sellers` is the share of the list that is in the most popular 5% of the catalogue.
        `held_out` is the number of relevant items; where it is 0, the accuracy columns are NaN.
        """
        return self.analysis.users

    @property
    def metrics(self) -> dict[str, float]:
        """Coverage, concentration, personalisation and, with held-out rows, recall and NDCG.

        Each has a counterpart such as `popularity_coverage`, for lists of the most popular items.
        """
        return self.analysis.metrics

    @property
    def items(self) -> pd.DataFrame:
        """Per item: item_id, name, and the number of lists in which it is `shown`.

        `chosen` is the number of users for whom it is a positive, and `eligible` the number of
        audited users who do not have it. `expected` is the exposure of equally popular items. An
        outlier has the `verdict` `too seldom` or `too often`, and is `buried` if even clearly
        less popular items get far more exposure.
        """
        return self.analysis.items

    @property
    def values(self) -> pd.DataFrame:
        """Per item attribute value: its shares of the exposure and the positives, and a verdict."""
        return self.analysis.values

    @property
    def findings(self) -> list[str]:
        """The worst served group and the most buried item and any collapse, in words."""
        return [f"{finding.title}. {finding.text}" for finding in self._view.findings]

    @cached_property
    def tradeoff(self) -> pd.DataFrame:
        """The model's `coverage`, `recall` and `ndcg` under each popularity `penalty`."""
        return get_penalty_curve(self.analysis)

    def check_entries(self, user: str | None = None) -> pd.DataFrame:
        """Compare served entries with what the model would have done at their time.

        The rows of `lists` gain `model_score`, `model_rank`, `seen`, `model_would_list`,
        `score_differs`, and a `note` that says how they differ.

        Args:
            user: The id of the user whose lists to check. By default, all lists are checked, or a
                fixed sample if they are many.
        """
        audit = self.analysis
        if not isinstance(audit, ServedAudit):
            raise WhyRecError("check_entries needs an audit of served lists: run.audit(lists=…).")
        entries = audit.checked_entries if user is None else audit.check_user(str(user))
        notes = [describe_entry(audit.context, entry) for entry in entries.to_dict("records")]
        return entries.assign(note=notes)

    def cohorts(self, measure: str = "ndcg", field: str | None = None) -> pd.DataFrame:
        """Compare each group of users with all others, with an interval and a verdict.

        Args:
            measure: `ndcg`, `recall` or `best_sellers`.
            field: A user attribute, or `(activity)`; by default, all of them.
        """
        return self.analysis.compare_cohorts(measure, field)

    def unusual_items(self, most: int = 5, plain: bool = False) -> pd.DataFrame:
        """Return the rows of `items` that have a verdict, each with a `reason`.

        Args:
            most: The maximum number of rows per verdict.
            plain: Compare scores in words, for a stakeholder.
        """
        return create_audit_view(self.analysis, ViewMode.from_plain(plain)).describe_item_outliers(
            most
        )

    def unusual_values(self, most: int = 5) -> pd.DataFrame:
        """Return the rows of `values` that have a verdict, each with a `name` and a `reason`.

        Args:
            most: The maximum number of rows per verdict.
        """
        return self._view.describe_value_outliers(most)

    def item(self, item: str) -> ItemView:
        """Return who gets an item, what leads to it, and what displaces it.

        Args:
            item: The item's id.
        """
        return ItemView(ItemAudience(self.analysis, item))

    def chart(self, name: str = "exposure", *choices: str) -> go.Figure:
        """Return a Plotly figure.

        Args:
            name: `exposure`, `tradeoff` or `cohorts`; or for one item, `audience`,
                `interests`, `leading` or `displacers`.
            choices: For `cohorts`, a user field and optionally a measure; for an item, its id.
        """
        if name == "exposure":
            return require_figure(charts.build_exposure_chart(self.analysis))
        if name == "tradeoff":
            return require_figure(build_tradeoff_chart(self._view, self.tradeoff))
        if name not in _CHART_NAMES:
            raise UnknownNameError("chart", name, _CHART_NAMES)
        if not choices:
            argument = "a user field" if name == "cohorts" else "an item's id"
            raise WhyRecError(f"The chart {name!r} needs {argument} as its second argument.")
        if name == "cohorts":
            return require_figure(self._view.build_cohort_chart(*choices[:2]))
        item = self.item(choices[0]).analysis
        return require_figure(charts.ITEM_CHART_BUILDERS[name](item, ViewMode.EXPERT))

    def to_dict(self) -> dict[str, Any]:
        """Return what `whyrec audit --json` prints."""
        content = {
            "run": self.analysis.context.id,
            "k": self.k,
            "users": len(self.analysis.user_indices),
            "is_sample": self.is_sample,
            "metrics": self.metrics,
            "findings": self.findings,
            "unusual_items": self.unusual_items(),
            "unusual_values": self.unusual_values(),
            "cohorts": {measure: self.cohorts(measure) for measure in self._view.measure_labels},
        }
        return to_json_value(content)

    def to_html(
        self, path: PathArgument | None = None, overwrite: bool = False, plain: bool = False
    ) -> str:
        """Return a self-contained report.

        Args:
            path: A file to write the report to as well.
            overwrite: Replace an existing file.
            plain: Leave out all jargon, as the stakeholder view does.
        """
        report = create_audit_view(self.analysis, ViewMode.from_plain(plain)).render_report()
        return write_optional_file(report, path, overwrite)
