"""The sentences and charts about how all lists changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from whyrec.comparison.list_changes import ListChanges
from whyrec.data.dataset import SIDES
from whyrec.data.names import join_with_and
from whyrec.data.vocabulary import Player
from whyrec.errors import UnknownNameError
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_grouped_bars
from whyrec.views.charts.plot import Plot

CHART_NAMES = ("moved", "items", "values")
_ROWS_PER_DIRECTION, _MAX_BINS = 5, 11
_SERIES_LABELS = {"change": "This change", "by_seed": "Training again on unchanged data"}


@dataclass(frozen=True)
class ChangesView:
    changes: ListChanges

    @property
    def headline(self) -> str:
        changes, k = self.changes, self.changes.k
        entries = f"{changes.replaced * k:.1f} of the top {k} {changes.after.data.wording.items}"
        text = f"On average, {entries} are new to a list"
        if changes.exceeds_seed_noise is None:
            return f"{text}."
        relation = "more" if changes.exceeds_seed_noise else "not clearly more"
        if changes.replaced <= changes.by_seed:
            relation = "no more"
        seed_noise = f"the {changes.by_seed * k:.1f} that training again on unchanged data brings"
        return f"{text}: {relation} than {seed_noise}."

    @property
    def details(self) -> str:
        return f"{self._describe_data()} {self._describe_sample()}"

    def _describe_data(self) -> str:
        before, after, parts = self.changes.before, self.changes.after, []
        counts = self.changes.interactions["change"].value_counts()
        for change in ("new", "revised", "gone"):
            if count := counts.get(change):
                parts.append(f"{count:,} {'record is' if count == 1 else 'records are'} {change}")
        for side in SIDES:
            old, new = before.data.get_table(side).index, after.data.get_table(side).index
            for ids, verb in ((new.difference(old), "came"), (old.difference(new), "left")):
                if len(ids):
                    get_noun = after.names.get_noun if len(ids) == 1 else after.names.get_plural
                    parts.append(f"{len(ids):,} {get_noun(side)} {verb}")
        return f"In the data, {join_with_and(parts)}." if parts else "Both have the same records."

    def _describe_sample(self) -> str:
        changes, wording = self.changes, self.changes.after.data.wording
        sample_size, user_count = len(changes.users), len(changes.catalogue.users)
        scope = f"a sample of {sample_size:,} of the" if sample_size < user_count else "all"
        text = (
            f"Lists are those of {scope} {user_count:,} shared {wording.users}, among the "
            f"{len(changes.catalogue.items):,} shared {wording.items}, without those that the "
            f"{wording.user} has in either version."
        )
        if changes.exceeds_seed_noise is None:
            text += " To see how far chance alone moves them, train either model a second time."
        return text

    def build_chart(self, name: str) -> Chart | MissingChart:
        if name not in CHART_NAMES:
            raise UnknownNameError("chart", name, CHART_NAMES)
        builders = self._build_histogram, self._build_items_chart, self._build_values_chart
        return builders[CHART_NAMES.index(name)]()

    def _build_histogram(self) -> Chart | MissingChart:
        users, k = self.changes.users.dropna(subset="replaced"), self.changes.k
        title, wording = "How much of each list was replaced?", self.changes.after.data.wording
        if users.empty:
            return MissingChart(title, "No list has any item left to show.")
        width = k // _MAX_BINS + 1
        bounds = [(low, min(low + width - 1, k)) for low in range(0, k + 1, width)]
        shares = (
            users[["replaced", "by_seed"]].rename(columns={"replaced": "change"}).dropna(axis=1)
        )
        bins = (shares * k).round().astype(int) // width
        table = bins.apply(lambda column: np.bincount(column, minlength=len(bounds)) / len(column))
        table = table.reindex(columns=list(_SERIES_LABELS)).head(bins.to_numpy().max() + 1)
        labels = [
            f"{low} of {k}" if low == high else f"{low}–{high} of {k}" for low, high in bounds
        ]
        plot = _plot_series(table, labels[: len(table)], f"share of {wording.users}", ".0%")
        caption = f"Each row is the share of lists with that many new {wording.items}."
        return Chart(title, caption, plot)

    def _build_items_chart(self) -> Chart | MissingChart:
        table, wording = _select_extremes(self.changes.items), self.changes.after.data.wording
        if table.empty:
            reason = f"Every {wording.item} is in as many lists as before."
            return MissingChart("What rose and fell?", reason)
        labels = [f"{row.name} ({row.before:,} → {row.after:,})" for row in table.itertuples()]
        excess = table["change"].abs() - table["by_seed"].abs().fillna(0)
        top = table.iloc[int(excess.argmax())]
        return Chart(
            f"“{top['name']}” went from {top['before']:,} of the lists to {top['after']:,}",
            f"The {wording.items} that rose and fell most, in {len(self.changes.users):,} lists.",
            _plot_series(table, labels, "change in the number of lists", "+,.0f"),
        )

    def _build_values_chart(self) -> Chart | MissingChart:
        table, names = _select_extremes(self.changes.values), self.changes.after.names
        title = f"Which kinds of {names.get_noun('item')} rose and fell?"
        if table.empty:
            has_fields = bool(self.changes.after.data.get_fields("item"))
            return MissingChart(title, "None did." if has_fields else "They have no attributes.")
        labels = [
            f"{names.format_player(Player('item', field, value))} ({before:.0%} → {after:.0%})"
            for field, value, before, after in table[
                ["field", "value", "before", "after"]
            ].to_numpy()
        ]
        unit = "change in the share of all places, in points"
        caption = "The attribute values whose share of all listed places rose and fell most."
        return Chart(
            title, caption, _plot_series(100 * table[list(_SERIES_LABELS)], labels, unit, "+.1f")
        )


def _select_extremes(table: pd.DataFrame) -> pd.DataFrame:
    """`table` must be sorted by descending `change`."""
    gains, losses = table[table["change"] > 1e-12], table[table["change"] < -1e-12]
    return pd.concat([gains.head(_ROWS_PER_DIRECTION), losses.tail(_ROWS_PER_DIRECTION)])


def _plot_series(table: pd.DataFrame, labels: list[str], unit: str, number_format: str) -> Plot:
    series = table[list(_SERIES_LABELS)].dropna(axis=1).rename(columns=_SERIES_LABELS)
    names = list(series.columns)
    return plot_grouped_bars(series.assign(label=labels), names, unit, number_format=number_format)
