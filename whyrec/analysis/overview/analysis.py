"""Tables about a whole run. Each is computed once, and stored in the run's directory."""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from whyrec.analysis.overview import affinity, cohorts, embeddings, faithfulness, samples
from whyrec.analysis.overview.list_reasons import collect_list_reasons, summarize_interests
from whyrec.analysis.overview.named_reasons import collect_named_reasons
from whyrec.analysis.overview.stories import find_stories
from whyrec.analysis.overview.true_effects import collect_true_effects, create_rule_context
from whyrec.context import RunContext
from whyrec.data.dataset import SIDES
from whyrec.data.vocabulary import Player
from whyrec.ingest.sources.sandbox import find_sandbox
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store import analyses

EXPLAINED_PAIR_COUNT = 300
NAMED_PAIR_COUNT = 60
TRUE_PAIR_COUNT = 100
DELETION_PAIR_COUNT = 100
LISTED_USER_COUNT = 30
_MAX_STORY_PAIRS = 150_000
"""The first page waits for `stories`, so a large catalogue is ranked for fewer users."""
TABLE_NAMES = (
    *("held_out", "stories", "effects", "top_lists", "cohorts"),
    *("deletion", "forgetting", "mechanisms", "affinities", "named_reasons", "list_reasons"),
    "true_effects",
)


class OverviewAnalysis:
    """Thread-safe, because all sessions share one per run."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self._tables: dict[str, pd.DataFrame] = {}
        self._locks = {name: threading.Lock() for name in TABLE_NAMES}
        self.get_affinity = lru_cache(64)(partial(affinity.compute_affinity, context))

    def get_table(self, name: str, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        """Read or compute the table `name`, one of `TABLE_NAMES`."""
        with self._locks[name]:
            if name not in self._tables:
                compute = partial(self._compute_table, name, progress)
                directory = self.context.directory
                self._tables[name] = analyses.read_or_compute_table(directory, name, compute)
            return self._tables[name]

    def is_ready(self, name: str) -> bool:
        """Whether `get_table(name)` needs no computation."""
        return name in self._tables or analyses.read_table(self.context.directory, name) is not None

    def _compute_table(self, name: str, progress: ProgressCallback) -> pd.DataFrame:
        context, get_table = self.context, partial(self.get_table, progress=progress)
        functions: dict[str, Callable[[], pd.DataFrame]] = {
            "held_out": lambda: samples.sample_holdout_pairs(context),
            "top_lists": lambda: samples.sample_top_lists(context, LISTED_USER_COUNT, progress),
            "stories": lambda: self._find_stories(progress),
            "list_reasons": lambda: collect_list_reasons(context, get_table("top_lists"), progress),
            "effects": lambda: samples.collect_effects(
                context, get_table("held_out").head(EXPLAINED_PAIR_COUNT), progress
            ),
            "named_reasons": lambda: collect_named_reasons(context, self.named_pairs, progress),
            "cohorts": lambda: cohorts.evaluate_cohorts(
                context, get_table("held_out"), get_table("effects"), progress
            ),
            "deletion": lambda: faithfulness.compute_deletion_curves(
                context, get_table("held_out").head(DELETION_PAIR_COUNT), progress
            ),
            "forgetting": lambda: faithfulness.compute_history_deletion(
                context, get_table("list_reasons"), len(get_table("top_lists"))
            ),
            "mechanisms": lambda: faithfulness.compute_mechanism_shifts(context, progress),
            "true_effects": lambda: collect_true_effects(
                context, self.rule_context, get_table("held_out").head(TRUE_PAIR_COUNT), progress
            ),
            "affinities": lambda: affinity.find_strongest_affinities(context),
        }
        return functions[name]()

    def _find_stories(self, progress: ProgressCallback) -> pd.DataFrame:
        user_count = max(2, _MAX_STORY_PAIRS // self.context.ranker.item_count)
        if user_count < LISTED_USER_COUNT:
            lists = samples.sample_top_lists(self.context, user_count, progress)
        else:
            lists = self.get_table("top_lists", progress)
        if lists.empty:
            return self.get_table("held_out").head(1)[samples.PAIR_COLUMNS]
        return find_stories(self.context, lists)

    def summarize_interests(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        tables = (self.get_table(name, progress) for name in ("top_lists", "list_reasons"))
        return summarize_interests(self.context, *tables)

    @cached_property
    def rule_context(self) -> RunContext | None:
        """The true rules as a run, if the dataset is a sandbox and the run reads all its fields."""
        context, sandbox = self.context, find_sandbox(self.context.data)
        if not sandbox or any(context.get_fields(s) != context.data.get_fields(s) for s in SIDES):
            return None
        return (
            create_rule_context(context, sandbox) if context.scale.kind == "probability" else None
        )

    @property
    def named_pairs(self) -> pd.DataFrame:
        """The pairs of the table `named_reasons`."""
        return self.get_table("held_out").head(NAMED_PAIR_COUNT)[samples.PAIR_COLUMNS]

    @property
    def has_held_out(self) -> bool:
        """Whether any interaction is known to be absent from the holdout model's training."""
        return self.context.model.holdout_model.split.has_held_out

    @cached_property
    def strongest_affinity(self) -> tuple[Player, Player]:
        """The user value and the item value with the highest affinity."""
        table = self.get_table("affinities")
        row = table.iloc[int(np.argmax(table["affinity"]))]
        return (
            Player("user", row["user_field"], row["user_value"]),
            Player("item", row["item_field"], row["item_value"]),
        )

    @cached_property
    def mapped_values(self) -> list[Player]:
        """The attribute values on the embedding map, by descending frequency."""
        table = embeddings.project_embeddings(self.context)
        return samples.list_players(table.sort_values("records", ascending=False))

    def get_opening_pair(self) -> tuple[str, str]:
        """The user id and item id that the app opens with."""
        row = self.get_table("stories").iloc[0]
        return row["user_id"], row["item_id"]
