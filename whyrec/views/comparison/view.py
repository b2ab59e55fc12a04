"""A comparison with its runs titled for one view mode."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from whyrec.analysis.disagreements import find_disagreements
from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.comparison.accuracy import AccuracyComparison
from whyrec.comparison.agreement import Agreement
from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store.run_metadata import RunMetadata
from whyrec.store.snapshots import format_version_label
from whyrec.store.titles import format_run_title
from whyrec.views.comparison.accuracy import AccuracyView
from whyrec.views.mode import ViewMode
from whyrec.views.run_summary import describe_caveats


def format_unique_titles(runs: Sequence[RunMetadata], mode: ViewMode) -> list[str]:
    """Titles that would be equal get their dataset version, and then their id."""
    titled_runs = [(format_run_title(run, mode is ViewMode.STAKEHOLDER), run) for run in runs]
    version_counts = Counter(title for title, _ in {(t, run.fingerprint) for t, run in titled_runs})
    titles = [
        f"{title} on {format_version_label(run.dataset, run.fingerprint)}"
        if version_counts[title] > 1
        else title
        for title, run in titled_runs
    ]
    counts = Counter(titles)
    return [
        f"{title} ({run.id[-8:]})" if counts[title] > 1 else title
        for title, run in zip(titles, runs, strict=True)
    ]


class ComparisonView:
    """`runs` maps each unique title to its run."""

    def __init__(self, analysis: ComparisonAnalysis, mode: ViewMode = ViewMode.EXPERT) -> None:
        self.analysis, self.mode = analysis, mode
        metadata = [run.context.metadata for run in analysis.runs]
        titles = format_unique_titles(metadata, mode)
        self.runs = dict(zip(titles, analysis.runs, strict=True))
        self.first_title, *self.other_titles = titles
        self.version_titles = [title for title in titles if self.runs[title] in analysis.versions]
        stored_runs = analysis.stored.metadata + metadata
        self.accuracy = AccuracyComparison(dict(zip(titles, metadata, strict=True)), stored_runs)
        self.accuracy_views = [
            AccuracyView(self.accuracy, group, mode, self.runs[group[0]].context.headline_metrics)
            for group in self.accuracy.groups
        ]

    def list_caveats(self) -> list[str]:
        stakeholder_text = "does no better than offering what is popular, so its reasons are weak."
        return [
            self.mode.choose(f"{title}: {caveat}", f"{title} {stakeholder_text}")
            for title, run in self.runs.items()
            for caveat in describe_caveats(run.context)
        ]

    @cached_property
    def seed_title(self) -> str | None:
        """The title of another seed of the first run; None if none is stored."""
        if self.analysis.get_other_seed(self.analysis.first) is None:
            return None
        title = self.first_title
        return self.mode.choose(f"Another seed of {title}", f"{title}, trained again")

    def get_other_runs(self) -> dict[str, OverviewAnalysis]:
        """By title, all runs but the first, and then another seed of the first."""
        runs = {title: self.runs[title] for title in self.other_titles}
        other_seed = self.analysis.get_other_seed(self.analysis.first)
        return runs | {self.seed_title: other_seed} if self.seed_title and other_seed else runs

    def select_contexts(self, user: str, item: str) -> dict[str, RunContext]:
        """By title, the runs whose dataset has the pair, with another seed of the first run."""
        contexts = {}
        for title, run in ({self.first_title: self.analysis.first} | self.get_other_runs()).items():
            data = run.context.data
            is_known = str(user) in data.users.index and str(item) in data.items.index
            if is_known and run.context not in contexts.values():
                contexts[title] = run.context
        return contexts

    def build_agreement_table(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        runs = self.get_other_runs().items()
        rows = [(title, *self.analysis.get_agreement(run, progress)) for title, run in runs]
        return pd.DataFrame(rows, columns=["run", *Agreement._fields])

    def format_agreement(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        table = self.build_agreement_table(progress)
        reasons = zip(table["reasons_kept"], table["reasons"], strict=True)
        columns = {
            self.mode.choose("Run", "Model"): table["run"],
            "Top 10 in common": table["top_10_overlap"].map("{:.0%}".format, na_action="ignore"),
            "Named reasons that it gives too": [
                f"{share:.0%} of {count:,}" if count else "none is named"
                for share, count in reasons
            ],
        }
        return pd.DataFrame(columns)

    def describe_agreement(self) -> str:
        text = (
            "Both figures are from a small sample. Named reasons are the attributes, interests "
            f"and past records that {self.first_title} gives in its summaries. Popularity and "
            "activity, which nearly every model gives, are not counted."
        )
        if self.seed_title:
            return f"{text} The last row shows how alike chance alone leaves two trainings."
        return f"{text} A second training of it would show how alike chance alone leaves two."

    def format_disagreements(self, title: str, private: bool = False) -> tuple[pd.DataFrame, str]:
        """The largest gaps from the run `title`, with their ids, and a note on the sample.

        `private` omits the users' display names.
        """
        gaps = find_disagreements(self.analysis.first, self.runs[title])
        pair_count, has_percentiles = gaps.attrs["pairs"], gaps.attrs["unit"] == "percentile"
        names, table = self.analysis.first.context.names, gaps[["user_id", "item_id"]].copy()
        table["pair"] = [
            f"{capitalize_first(names.format_entity('item', item))} for "
            f"{names.format_entity('user', user, private)}"
            for user, item in table.to_numpy()
        ]
        for suffix, run in zip("ab", (self.analysis.first, self.runs[title]), strict=True):
            scores = list(map(run.context.scale.format_score, gaps[f"output_{suffix}"]))
            ranks = [f"#{rank:,} of {pair_count:,}" for rank in gaps[f"place_{suffix}"]]
            table[suffix] = ranks if has_percentiles else scores
        note = f"Among {pair_count:,} sampled records"
        if gaps.attrs["held_out"]:
            note += self.mode.choose(" that are held out in both", " that both were tested on")
        if has_percentiles:
            note += ". Their scores are of different kinds, so these are places in the sample"
        return table, f"{note}."
