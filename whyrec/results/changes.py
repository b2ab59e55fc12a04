"""The public results of `Comparison.changes`."""

import pandas as pd
import plotly.graph_objects as go

from whyrec.comparison.list_changes import ListChanges
from whyrec.comparison.user_change import UserListChange
from whyrec.views.charts.chart import require_figure
from whyrec.views.comparison.changes import CHART_NAMES, ChangesView
from whyrec.views.comparison.user_change import UserChangeView


class UserChange(UserListChange):
    """How one user's list changed, and whether their new records or retraining changed it."""

    def __repr__(self) -> str:
        return f"<UserChange of {self.user!r}: {self.summary}>"

    @property
    def summary(self) -> str:
        """The change in a few sentences."""
        view = UserChangeView(self)
        return f"{view.headline} {view.details}"


class Changes:
    """How the top-k lists changed between two runs, on the users and items that they share.

    Attributes:
        replaced: The mean share of a list that is new.
        by_seed: The share that another seed replaces on unchanged data; NaN if none is stored.
        users: Both shares for each sampled user.
    """

    chart_names = CHART_NAMES

    def __init__(self, analysis: ListChanges) -> None:
        self.analysis, self._view = analysis, ChangesView(analysis)
        self.replaced, self.by_seed, self.users = (
            analysis.replaced,
            analysis.by_seed,
            analysis.users,
        )

    def __repr__(self) -> str:
        return f"<Changes: {self.replaced:.0%} of each top {self.analysis.k} was replaced>"

    @property
    def summary(self) -> str:
        """The changes in a few sentences."""
        return f"{self._view.headline} {self._view.details}"

    @property
    def items(self) -> pd.DataFrame:
        """Per item: its list count `before` and `after`, the `change`, and its `new_records`."""
        return self.analysis.items

    @property
    def values(self) -> pd.DataFrame:
        """Per item attribute value: its share of all list entries `before` and `after`."""
        return self.analysis.values

    def of_user(self, user: str) -> UserChange:
        """Return the change in one user's list.

        Args:
            user: The user's id, which both datasets must have.
        """
        return UserChange(self.analysis, user)

    def chart(self, name: str = "items") -> go.Figure:
        """Return a chart as a Plotly figure.

        Args:
            name: `items`, `values` or `moved`.
        """
        return require_figure(self._view.build_chart(name))
