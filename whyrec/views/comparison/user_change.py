"""The sentences, table and chart about how one user's list changed."""

from dataclasses import dataclass

import pandas as pd

from whyrec.comparison.alignment import have_same_unit
from whyrec.comparison.user_change import UserListChange
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_grouped_bars

_MAX_EXAMPLES = 3


@dataclass(frozen=True)
class UserChangeView:
    change: UserListChange

    def format_title(self, private: bool = False) -> str:
        """`private` omits the user's display name."""
        name = self.change.after.names.format_entity("user", self.change.user, private)
        return f"The list of {capitalize_first(name)}"

    @property
    def headline(self) -> str:
        change = self.change
        new_count = change.from_records + change.from_model
        if not new_count:
            return (
                f"Their top {change.k} holds the same {change.after.data.wording.items} as before."
            )
        text = f"{new_count} of their top {change.k} {'is' if new_count == 1 else 'are'} new"
        if not change.from_records or not change.from_model:
            cause = "their own new records" if change.from_records else "the retrained model"
            return f"{text}, {'' if new_count == 1 else 'all '}because of {cause}."
        return (
            f"{text}: {change.from_records} because of their own new records, "
            f"and {change.from_model} because of the retrained model."
        )

    @property
    def details(self) -> str:
        change = self.change
        if change.interactions.empty:
            return "Their records have not changed."
        kinds = change.interactions["change"].value_counts().index
        text = f"Of their records, {join_with_and(map(self._describe_interactions, kinds))}."
        if not change.before.model.reads_history:
            return f"{text} The earlier model reads no history, so they act only by retraining."
        if (unread_count := len(change.interactions) - len(change.edits)) > 0:
            text += (
                f" Not counted: {unread_count:,} that the models cannot read, such as records kept "
                f"back for testing, or of {change.after.data.wording.items} that the earlier one "
                "never met."
            )
        return text

    def _describe_interactions(self, kind: str) -> str:
        context = self.change.before if kind == "gone" else self.change.after
        ids = list(self.change.interactions.query("change == @kind")["item_id"])
        names = (f"“{context.names.format_entity('item', item)}”" for item in ids[:_MAX_EXAMPLES])
        examples = "such as " * (len(ids) > _MAX_EXAMPLES) + join_with_and(names)
        return f"{len(ids):,} {'is' if len(ids) == 1 else 'are'} {kind} ({examples})"

    def format_table(self) -> pd.DataFrame:
        table = self.change.items
        columns = {capitalize_first(self.change.after.names.get_noun("item")): table["name"]}
        headings = {"before": "Before", "with_records": "With their new records", "after": "After"}
        for stage, heading in headings.items():
            if self.change.edits or stage != "with_records":
                columns[heading] = table[f"rank_{stage}"].map("#{:,}".format)
        causes = table["cause"].map(lambda cause: f", by {cause}" if cause else "")
        return pd.DataFrame(columns | {"What happened": table["move"].str.capitalize() + causes})

    def build_chart(self) -> Chart | MissingChart:
        """For experts only, since it is in the model's unit."""
        change, title = self.change, "What moved each score?"
        if not have_same_unit(change.before, change.after):
            reason = "The two runs score in different units, so only places compare."
            return MissingChart(title, reason)
        if change.items.empty:
            return MissingChart(title, "Their list is empty.")
        series = {"from_records": "Their own new records", "from_model": "The retrained model"}
        table = change.items.rename(columns=series)
        table["label"] = table["name"] + " (" + table["move"] + ")"
        caption = (
            "The first bar is the earlier model with their history brought up to date. The second "
            "is the rest: other people's records, changed attributes and chance. "
            "They sum to the change."
        )
        plot = plot_grouped_bars(table, list(series.values()), change.after.scale.unit)
        return Chart(title, caption, plot)
