"""The public result of `whyrec.compare`."""

import pandas as pd
import plotly.graph_objects as go

from whyrec.analysis.disagreements import find_disagreements
from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.comparison.agreement import compute_effect_similarity
from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.export import write_optional_file
from whyrec.locations import PathArgument
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.results.changes import Changes
from whyrec.views.charts.chart import require_figure
from whyrec.views.comparison.report import render_report
from whyrec.views.comparison.view import ComparisonView
from whyrec.views.mode import ViewMode


class Comparison:
    """Two to four runs, compared with the first."""

    def __init__(self, analysis: ComparisonAnalysis) -> None:
        self.analysis, self.view = analysis, ComparisonView(analysis)

    @property
    def seeds(self) -> pd.DataFrame:
        """A row per run and stored seed."""
        return self.view.accuracy.seeds

    @property
    def metrics(self) -> pd.DataFrame:
        """Per run and metric: the mean and spread over seeds, and the difference from `reference`,
        the first run with the same test rows."""
        return self.view.accuracy.metrics

    def chart(self, name: str = "metric", metric: str | None = None) -> go.Figure:
        """Return a chart of the first run and those that share its test rows.

        Args:
            name: `metric`, `differences` or `curves`.
            metric: By default, the headline metric.
        """
        if not self.view.accuracy_views:
            raise WhyRecError("None of these runs has held-out rows, so none has metrics.")
        charts = self.view.accuracy_views[0].build_charts(metric)
        if name not in charts:
            raise UnknownNameError("chart", name, charts)
        return require_figure(charts[name])

    def _get_other_run(self, title: str | None) -> OverviewAnalysis:
        if title is not None and title not in self.view.other_titles:
            raise UnknownNameError("other run", title, self.view.other_titles)
        return self.view.runs[title or self.view.other_titles[0]]

    def disagreements(self, other: str | None = None, count: int = 10) -> pd.DataFrame:
        """Return the sampled pairs on which the first run and another differ most.

        Args:
            other: That run's title. By default, the second run.
            count: The number of pairs.
        """
        return find_disagreements(self.analysis.first, self._get_other_run(other), count)

    def agreement(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        """Return each run's similarity to the first. The last row is another seed, if stored.

        `top_10_overlap` is the share of list entries in common, and `reasons_kept` the share of
        the first run's named `reasons` that the other names too. `explanation_likeness` is the
        mean cosine of the effects of some `pairs`; the large effects of ids inflate it.

        Args:
            progress: Called with the fraction done and the step's name.
        """
        runs = self.view.get_other_runs().values()
        rows = [compute_effect_similarity(self.analysis.first, run, progress) for run in runs]
        similarities = pd.DataFrame(rows, columns=["explanation_likeness", "pairs"])
        return self.view.build_agreement_table(progress).join(similarities)

    def changes(
        self,
        other: str | None = None,
        k: int = 10,
        users: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Changes:
        """Return how the lists changed from the first run to another.

        Args:
            other: That run's title. By default, the first run on another version of the dataset,
                or else the second run.
            k: The length of each list.
            users: The number of users to compare. By default, large data gets a sample.
            progress: Called with the fraction done and the step's name.
        """
        after = self._get_other_run(other or next(iter(self.view.version_titles), None))
        return Changes(self.analysis.get_changes(after, k, users, progress))

    def to_html(
        self,
        path: PathArgument | None = None,
        user: str | None = None,
        item: str | None = None,
        overwrite: bool = False,
        plain: bool = False,
    ) -> str:
        """Return a self-contained report.

        Args:
            path: A file to write it to as well.
            user: Add the change in this user's list, if the runs are on different versions.
            item: With `user`, add this pair's explanation in every run.
            overwrite: Replace an existing file.
            plain: Write for a stakeholder, without jargon.
        """
        view = ComparisonView(self.analysis, ViewMode.from_plain(plain))
        return write_optional_file(render_report(view, user, item), path, overwrite)
