"""The documented result of `Run.explain` and `Run.what_if`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from whyrec.data.vocabulary import Player
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.removal import find_minimal_player_set
from whyrec.export import to_json_value, write_optional_file
from whyrec.locations import PathArgument
from whyrec.views.charts.chart import require_figure
from whyrec.views.explanation import report
from whyrec.views.explanation.edit_text import Suggestion
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.mode import ViewMode

if TYPE_CHECKING:
    import networkx as nx
    from torch_geometric.data import Data

_JSON_KEYS = (
    "user", "item", "score", "output", "for_everyone", "base", "exact", "rank", "status", "summary",
    "headline", "details", "notes", "reasons", "contributions", "history_effects", "history_groups",
    "interactions", "internals",
)  # fmt: skip


class Explanation:
    """Why a run gave this user and item their score. Each part is computed on first access.

    `base` plus the item's effects is `for_everyone`, and that plus the user's effects is `output`.

    Attributes:
        user: The user's id, or None for a made-up user.
        item: The item's id, or None for a made-up item.
        players: The (side, field, value) parts that get an effect; the user's come first.
    """

    def __init__(self, explainer: PairExplainer) -> None:
        self.explainer, self._view = explainer, ExplanationView(explainer)
        self.user, self.item, self.players = explainer.user, explainer.item, explainer.players

    def __repr__(self) -> str:
        return f"<Explanation of {self.user!r} × {self.item!r}: score {self.score:.3f}>"

    def _repr_html_(self) -> str:
        return report.render_notebook_html(self._view)

    def get_view(self, mode: ViewMode = ViewMode.EXPERT) -> ExplanationView:
        """The texts and charts for the audience `mode`."""
        return mode.choose(self._view, ExplanationView(self.explainer, mode))

    @property
    def score(self) -> float:
        """A probability, a rating clipped to its range, or a plain score."""
        return self.explainer.score

    @property
    def output(self) -> float:
        """The model's raw value: log-odds, the unclipped rating, or a plain score."""
        return self.explainer.output

    @property
    def base(self) -> float:
        """The mean output of typical items for typical users."""
        return self.explainer.base

    @property
    def for_everyone(self) -> float:
        """The mean output of this item for typical users."""
        return self.explainer.for_everyone

    @property
    def rank(self) -> int:
        """The item's rank for this user among all items, seen ones included."""
        return self.explainer.compute_rank().position

    @property
    def verdict(self) -> bool:
        """Whether the score reaches even odds, or the liked rating."""
        return self.explainer.verdict

    @property
    def status(self) -> str:
        """`trained on`, `held out`, `not used`, `recorded` or `no record`."""
        return self.explainer.outcome.status

    @property
    def exact(self) -> bool:
        """Whether `contributions` come from every subset of each side's players."""
        return self.explainer.exact

    @property
    def headline(self) -> str:
        """The result and its main reason, in one sentence of at most 35 words."""
        return self._view.headline

    @property
    def details(self) -> list[str]:
        """The further reasons, and the item's score for everyone."""
        return self._view.details

    @property
    def summary(self) -> str:
        """The `headline`, and a line for each of the `details`."""
        return self._view.summary

    @property
    def notes(self) -> list[str]:
        """Caveats about the run and this pair."""
        return self._view.notes

    @property
    def reasons(self) -> pd.DataFrame:
        """The effects with the history split into interests; they sum to `output - base`."""
        return self.explainer.reasons

    @property
    def contributions(self) -> pd.DataFrame:
        """Per player: side, field, value, effect, its standard error and its `inferred` part."""
        return self.explainer.contributions

    @property
    def by_field(self) -> pd.DataFrame:
        """The `contributions`, summed per field."""
        return self.explainer.by_field

    @property
    def history_effects(self) -> pd.DataFrame:
        """Per past record: item_id, name, rating, its removal effect, and the value it `shares`."""
        return self.explainer.history_effects

    @property
    def history_groups(self) -> pd.DataFrame:
        """Per value that past records share with the item, the effect of removing them all."""
        return self.explainer.history_groups

    @property
    def interactions(self) -> pd.DataFrame:
        """What two players add together beyond their separate effects, the strongest first."""
        return self.explainer.interactions

    @property
    def integrated_gradients(self) -> pd.DataFrame:
        """Captum's attributions. `attrs["convergence_error"]` is the error of their sum."""
        return self.explainer.integrated_gradients

    @cached_property
    def smallest_removal(self) -> list[Player] | None:
        """The fewest players whose removal flips the verdict, or None."""
        return find_minimal_player_set(self.explainer, removing=True)

    @property
    def smallest_sufficient(self) -> list[Player]:
        """The fewest players that give the same verdict on their own."""
        players = find_minimal_player_set(self.explainer, removing=False)
        return list(self.players) if players is None else players

    def smallest_changes(self, goal: str | None = None, most: int = 3) -> list[Suggestion]:
        """Edits that change the model's result, the smallest plausible ones first.

        Args:
            goal: `top-10` moves the item into or out of that list, and is a ranking run's default.
                For a seen item, it is the list of `include_seen=True`. `verdict` flips the verdict.
            most: The maximum number of suggestions.
        """
        return self._view.suggest_changes(goal, most).solutions

    @property
    def internals(self) -> dict[str, Any]:
        """The weights of the forward pass. A module that the variant lacks has None."""
        return self._view.mechanism_view.analysis.internals

    def agreement(self, mechanism: str) -> float | None:
        """The rank correlation of the weights of `mechanism` with the absolute effects."""
        return self._view.mechanism_view.analysis.compute_agreement(mechanism)

    def if_uniform(self, mechanism: str) -> float:
        """The output with the weights of `mechanism` replaced by their mean."""
        return self.explainer.compute_uniform_output(mechanism)

    @property
    def chart_names(self) -> list[str]:
        """The names that `chart` accepts for this model."""
        return self._view.chart_names

    def chart(self, name: str = "waterfall", plain: bool = False, **options: Any) -> go.Figure:
        """A Plotly figure.

        Args:
            name: One of `chart_names`.
            plain: Draw the graph for a stakeholder, without numbers.
            options: `by_field` for the waterfall, `weights` for the graph, `focus` for both, and
                `grouped` for `history_effects`.
        """
        return require_figure(
            self.get_view(ViewMode.from_plain(plain)).build_chart(name, **options)
        )

    def to_networkx(self, weights: str = "attention") -> nx.Graph:
        """The attribute graph. Node n is `players[n]`, and the parts of the history follow.

        Nodes have `label`, `side`, `kind`, `field`, `effect`, `error` and `in_summary`; the effects
        sum to `output - base`. Edges have `weight`, `kind`, `note` and a `strength` from 0 to 1.

        Args:
            weights: `attention` for the model's own, if it has any, or measured `interactions`.
        """
        return self._view.build_graph(weights)

    def to_pyg(self, weights: str = "attention") -> Data:
        """`to_networkx(weights)` as PyTorch Geometric data, with each edge in both directions."""
        from torch_geometric.utils import from_networkx  # Deferred: the import takes seconds.

        return from_networkx(self.to_networkx(weights))

    def to_dict(self) -> dict[str, Any]:
        """What `whyrec explain --json` prints."""
        values = {key: getattr(self, key) for key in _JSON_KEYS}
        return to_json_value({"run": self.explainer.context.id} | values)

    def to_html(
        self,
        path: PathArgument | None = None,
        names: bool = False,
        overwrite: bool = False,
        plain: bool = False,
    ) -> str:
        """A self-contained report. After edits, it shows the pair before and after them.

        Args:
            path: A file to write it to; the HTML is returned either way.
            names: Include the user's display name.
            overwrite: Replace an existing file.
            plain: Write it for a stakeholder: no jargon, and effects in the score's own points.
        """
        html = report.render_report(self.get_view(ViewMode.from_plain(plain)), private=not names)
        return write_optional_file(html, path, overwrite)
