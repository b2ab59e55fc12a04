"""The Run facade, and the functions that open and store one."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.served import ServedAudit
from whyrec.analysis.segment import SegmentAnalysis
from whyrec.arguments import validate_keywords
from whyrec.context import RunContext
from whyrec.data.dataset import Side
from whyrec.data.filters import Filter
from whyrec.data.times import TimeLike
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import WhyRecError
from whyrec.explain.batch import explain_many
from whyrec.explain.contrast import attribute_gap_to_fields
from whyrec.explain.edits import Edits, HistoryLike, PlayerLike
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.interest_profile import build_catalogue_table, build_interest_profile
from whyrec.explain.intervened_context import apply_intervention
from whyrec.explain.pair import PairQuery
from whyrec.explain.timeline import build_history_table
from whyrec.export import resolve_output_path
from whyrec.ingest.columns import Columns
from whyrec.locations import PathArgument
from whyrec.models.contract import Scorer
from whyrec.models.device import choose_device
from whyrec.models.intervention import EdgeKey, FieldKey, Intervention
from whyrec.models.policy import BoostLike, ExclusionLike, Policy
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.notices import logger
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.recommend.audience import recommend_users
from whyrec.recommend.top_k import ListQuery, recommend_items
from whyrec.results.audit import Audit
from whyrec.results.explanation import Explanation
from whyrec.results.lists import BatchLists
from whyrec.results.overview import Overview
from whyrec.results.segment import Segment
from whyrec.store import exports, run_index, runs, serialization
from whyrec.store.files import Files, WriteError
from whyrec.store.run_metadata import METADATA_FILE, RunMetadata
from whyrec.training.trainer import (
    compute_metric_fields,
    rebind_to_updated_data,
)
from whyrec.views import run_summary
from whyrec.views.explanation.list_reasons import validate_reason_style
from whyrec.views.lists import add_reasons, describe_exclusion
from whyrec.views.mode import ViewMode


class Run:
    """A trained model with its data. `load_run`, `train` and `wrap` give one.

    Attributes:
        id: A unique name, derived from its data and settings.
        data: The dataset that it was trained on.
    """

    def __init__(self, metadata: RunMetadata, model: Scorer, directory: Path | None = None) -> None:
        self._set_context(RunContext(metadata, model, directory))

    def _set_context(self, context: RunContext) -> None:
        self.context, self.id, self.data = context, context.id, context.data
        self.model, self.directory = context.model, context.directory
        self.scale, self.names = context.scale, context.names

    @property
    def metadata(self) -> RunMetadata:
        return self.context.metadata

    @property
    def metrics(self) -> dict[str, float]:
        """Its accuracy on held-out rows."""
        return self.context.metadata.metrics

    def __repr__(self) -> str:
        metrics = ", ".join(f"{name} {value:.4f}" for name, value in self.metrics.items())
        return f"<Run {self.id}: {metrics}>"

    @property
    def title(self) -> str:
        """The run's name in pages and reports."""
        return self.context.title

    @property
    def unit(self) -> str:
        """The unit of outputs and effects."""
        return self.scale.unit

    @property
    def meaning(self) -> str:
        """What the score is, and is not."""
        return run_summary.describe_score(self.context)

    @property
    def is_storable(self) -> bool:
        """False for a wrapped function, since no code is ever stored."""
        return self.model.is_storable

    @property
    def device(self) -> str:
        """The PyTorch device that it scores on."""
        return str(getattr(self.model, "device", "cpu"))

    def get_fields(self, side: Side) -> list[str]:
        """The dataset's fields on `side`, `user` or `item`, that the model has tokens for."""
        return self.context.get_fields(side)

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting this run's explanations."""
        return run_summary.describe_caveats(self.context)

    @property
    def plain_caveats(self) -> list[str]:
        """The `caveats`, for a stakeholder."""
        return run_summary.describe_caveats(self.context, ViewMode.STAKEHOLDER)

    @property
    def accuracy_source(self) -> str:
        """Which rows, and which fit, its metrics come from."""
        return run_summary.describe_accuracy_source(self.context)

    @property
    def provenance(self) -> str:
        """The run's id, training data and metrics."""
        return run_summary.describe_provenance(self.context)

    def predict(self, user_ids: Iterable[object], item_ids: Iterable[object]) -> np.ndarray:
        """The score of each pair.

        Args:
            user_ids: A user per pair, or one for all of them.
            item_ids: An item per pair, or one for all of them.
        """
        users = lookup_indices(self.data, "user", user_ids)
        items = lookup_indices(self.data, "item", item_ids)
        if len(users) != len(items) and 1 not in (len(users), len(items)):
            raise WhyRecError(
                f"user_ids has {len(users)} entries and item_ids has {len(items)}; the lengths "
                "must match, or one must be 1."
            )
        return self.scale.to_score(self.model.score_pairs(users, items))

    def explain(
        self,
        user: str,
        item: str,
        exact: bool | None = None,
        samples: int | None = None,
        *,
        as_of: TimeLike | None = None,
    ) -> Explanation:
        """Why this item gets its score for this user.

        Args:
            user: The user's id.
            item: The item's id.
            exact: True scores every subset of each side's players, and False never does. By
                default, effects are sampled until they are within about 1%.
            samples: A fixed number of sampled permutations for each step.
            as_of: Read only the user's interactions before this date or time.
        """
        query = PairQuery(user, item, Edits().with_time(as_of))
        return Explanation(PairExplainer(self.context, query, exact, samples))

    def what_if(
        self,
        user: str | None,
        item: str | None,
        remove: Iterable[PlayerLike] = (),
        add: Iterable[PlayerLike] = (),
        remove_history: Iterable[str] = (),
        add_history: HistoryLike | None = None,
        *,
        remove_interests: Iterable[str] = (),
        as_of: TimeLike | None = None,
    ) -> Explanation:
        """The explanation of a pair after edits.

        Args:
            user: The user's id, or None for one that is made up of `add` and `add_history`.
            item: The item's id, or None for one that is made up of `add`.
            remove: (side, field, value) players that are then not known.
            add: (side, field, value) attribute values to give it.
            remove_history: Ids of past items for the user to forget.
            add_history: Ids of items that the user likes, or a mapping from ids to ratings.
            remove_interests: Labels from `get_interests`, whose past items the user forgets.
            as_of: Read only the user's interactions before this date or time.
        """
        edits = Edits.from_arguments(
            remove, add, remove_history, add_history, as_of, remove_interests
        )
        return Explanation(PairExplainer(self.context, PairQuery(user, item, edits)))

    @validate_keywords
    def recommend(
        self,
        user: str | None,
        k: int = 10,
        include_seen: bool = False,
        where: Filter | None = None,
        reasons: bool = False,
        add: Iterable[PlayerLike] = (),
        progress: ProgressCallback = ignore_progress,
        *,
        remove: Iterable[PlayerLike] = (),
        remove_history: Iterable[str] = (),
        add_history: HistoryLike | None = None,
        candidates: Iterable[object] | None = None,
        order: str | None = None,
        as_of: TimeLike | None = None,
        remove_interests: Iterable[str] = (),
        reason_style: str | None = None,
    ) -> pd.DataFrame:
        """The user's best items: item_id, name, score, and whether each was `seen`.

        Args:
            user: The user's id, or None for a newcomer made of `add` and `add_history`.
            k: How many items.
            include_seen: Also list the items that the user already has.
            where: Keep the items with these values, as in `{"brand": "store brand"}`.
            reasons: Add each item's score `for_everyone`, and its `reasons` in words. A list that
                starts from `add_history` alone always has them.
            add: ("user", field, value) attribute values to give the user.
            progress: Called with the share done and the step's name.
            remove: ("user", field, value) players that are then not known.
            remove_history: Ids of past items to forget.
            add_history: Ids of items that the user likes, or a mapping from ids to ratings.
            candidates: Rank only these item ids.
            order: `score`, or `personal` to discount what is popular with everyone. The default
                is `personal` for a list from a few items, and otherwise `score`.
            as_of: Read only the user's interactions before this date or time.
            remove_interests: Labels of interests whose records are forgotten.
            reason_style: `analyst`, the default, or `customer` for a short line that is fit to show
                to the user. Setting it implies `reasons`.
        """
        edits = Edits.from_arguments(
            remove, add, remove_history, add_history, as_of, remove_interests
        )
        user = None if user is None else str(user)
        query = ListQuery(user, edits, k, include_seen, where, candidates, order)
        validate_reason_style(style := "analyst" if reason_style is None else reason_style)
        table = recommend_items(self.context, query, progress)
        if reasons or reason_style or query.is_from_items:
            return add_reasons(self.context, table, query, style)
        return table

    @validate_keywords
    def recommend_all(
        self,
        k: int = 10,
        *,
        users: Iterable[object] | None = None,
        include_seen: bool = False,
        reasons: bool = False,
        reason_style: str | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> pd.DataFrame:
        """Every user's list as `recommend` gives it: user_id, rank, item_id and score.

        Args:
            k: The length of each list.
            users: The ids of the users; by default, all of them.
            include_seen: Also list the items that a user already has.
            reasons: Add each item's score `for_everyone`, and its `reasons` in words.
            reason_style: As for `recommend`.
            workers: The number of local processes; by default, large jobs use every core.
            scheduler: The address of a Dask cluster to use instead.
            progress: Called with the fraction done and the step's name.
        """
        options = users, include_seen, reasons, workers, scheduler, progress, reason_style
        return BatchLists(self.context, k, *options).to_table()

    def write_lists(
        self, out: PathArgument, k: int = 10, overwrite: bool = False, **options: Any
    ) -> int:
        """Stream the table of `recommend_all` to a file, and return the number of rows.

        Args:
            out: A `.parquet` or `.csv` file.
            k: The length of each list.
            overwrite: Replace an existing file.
            options: The keyword arguments of `recommend_all`.
        """
        lists = validate_keywords(BatchLists)(self.context, k, **options)
        return lists.write_file(out, overwrite)

    @validate_keywords
    def audit(
        self,
        k: int | None = None,
        users: int | str | None = None,
        *,
        lists: pd.DataFrame | PathArgument | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Audit:
        """Measure exposure and accuracy over all top-`k` lists, or over those really served.

        Args:
            k: The length of each list, up to 100; by default 10, or that of the served `lists`.
            users: The number of users to audit, or `all`. By default, large data is sampled.
            lists: A table or file of served lists, with `user_id`, `item_id`, and optionally
                `rank`, `timestamp` and `score`.
            workers: The number of local processes; by default, large jobs use every core.
            scheduler: The address of a Dask cluster to use instead.
            progress: Called with the fraction done and the step's name.
        """
        if lists is None:
            options = {"workers": workers, "scheduler": scheduler, "progress": progress}
            return Audit(AuditAnalysis(self.context, 10 if k is None else k, users, **options))
        if users is not None:
            raise WhyRecError("users does not apply to served lists; filter the rows of lists.")
        return Audit(ServedAudit(self.context, lists, k))

    @validate_keywords
    def with_policy(
        self,
        popularity_penalty: float = 0.0,
        boost: BoostLike | None = None,
        exclude: ExclusionLike | None = None,
        max_per_value: Mapping[str, int] | None = None,
        *,
        store: bool = True,
    ) -> Run:
        """This model with re-ranking rules, as a new run whose accuracy is measured again.

        Args:
            popularity_penalty: The share, from 0 to 1, of each item's output for everyone that is
                subtracted.
            boost: Amounts to add to outputs, by item id or by attribute value, as in
                `{"129005": 1.5, "brand": {"store brand": 0.5}}`. A negative amount lowers them.
            exclude: Item ids, or values such as `{"department": "spirits"}`, that no list may have.
            max_per_value: The most entries of one value per list, as in `{"category": 2}`.
            store: Add the run to the store. A run that cannot be saved stays in memory.
        """
        policy = Policy.from_arguments(popularity_penalty, boost, exclude, max_per_value)
        if not policy.to_dict():
            raise WhyRecError("with_policy needs at least one rule, such as popularity_penalty.")
        context = self.context.with_policy(policy)
        fields = compute_metric_fields(context.model.holdout_model) if self.metrics else {}
        metadata = replace(context.metadata, **fields)
        if store and context.model.is_storable:
            return store_run_or_warn(metadata, self.get_storable_model())
        return Run(metadata, context.base_model)

    def audience(self, item: str, k: int = 10, include_seen: bool = False) -> pd.DataFrame:
        """The `k` users with the highest scores for `item`: user_id and score, the best first.

        Args:
            item: The item's id.
            k: The number of users.
            include_seen: Also list the users who already have the item.
        """
        return recommend_users(self.context, item, k, include_seen)

    def history(self, user: str, *, as_of: TimeLike | None = None) -> pd.DataFrame:
        """A user's interactions, the best rated first, each with its `status` and any `date`.

        Args:
            user: The user's id.
            as_of: List only the interactions before this date or time.
        """
        return build_history_table(self.context, user, as_of)

    def get_interests(
        self, user: str | None = None, *, as_of: TimeLike | None = None
    ) -> pd.DataFrame:
        """The interests into which the catalogue is partitioned, or one user's records in each.

        Args:
            user: A user's id gives `interest`, their `record_count`, and the `typical_count` of
                users with about as many records. None gives each `item_id` and its `interest`.
            as_of: Count only the user's interactions before this date or time.
        """
        if user is None:
            return build_catalogue_table(self.context)
        return build_interest_profile(self.context, str(user), Edits().with_time(as_of))

    def contrast(
        self, user: str, item: str, other: str, *, as_of: TimeLike | None = None
    ) -> pd.DataFrame:
        """Effects per field and interest that sum to the gap between two items' outputs.

        Args:
            user: The user's id.
            item: The id of the item whose lead is explained.
            other: The id of the item that it is compared with.
            as_of: Read only the user's interactions before this date or time.
        """
        explanations = (self.explain(user, item_id, as_of=as_of) for item_id in (item, other))
        return attribute_gap_to_fields(*(explanation.explainer for explanation in explanations))

    def why_not(self, user: str, item: str, k: int = 10, **options: Any) -> pd.DataFrame:
        """The `contrast` of a list's last item, named in `attrs["rival"]`, with `item`.

        If `item` was seen or fails the filter, `attrs["left_out"]` says so.

        Args:
            user: The user's id.
            item: The id of the item that is not in the list.
            k: The length of the list.
            options: The keyword arguments of `recommend`.
        """
        listed_ids, as_of = self.recommend(user, k, **options)["item_id"], options.get("as_of")
        if listed_ids.empty:
            raise WhyRecError(f"The list of user {user!r} is empty, so there is no rival item.")
        table = self.contrast(user, listed_ids.iloc[-1], item, as_of=as_of)
        table.attrs["rival"] = listed_ids.iloc[-1]
        filters = {name: options[name] for name in ("include_seen", "where") if name in options}
        query = ListQuery(str(user), Edits().with_time(as_of), **filters)
        table.attrs["left_out"] = describe_exclusion(self.context, query, str(item))
        return table

    def explain_many(
        self, pairs: pd.DataFrame | PathArgument, out: PathArgument, **options: Any
    ) -> int:
        """Stream many pairs' effects to a file, and give the number of pairs.

        Args:
            pairs: A table or file with the columns user_id and item_id. A row with a timestamp is
                explained as of that time, and other columns are copied to the output.
            out: A `.parquet` or `.csv` file, with a row per pair and player.
            options: `workers`, a Dask `scheduler`, `overwrite` and `progress`. `reasons=True`
                writes the rows of `Explanation.reasons` instead, with the interests.
        """
        return explain_many(self.context, pairs, out, **options)

    @cached_property
    def overview(self) -> Overview:
        """What the whole run has learned."""
        return Overview(self.context)

    def segment(self, users: Filter, items: Filter | Sequence[str] | str) -> Segment:
        """Why these items for these users, against everyone else.

        Args:
            users: The segment's values, as in `{"age": ["19-24", "25-34"]}`.
            items: Such a filter, an item's id, or several ids.
        """
        return Segment(SegmentAnalysis(self.context, users, items))

    def with_intervention(
        self,
        *,
        uniform: Iterable[str] = (),
        mute: Iterable[EdgeKey] = (),
        shut_dimensions: Iterable[int] = (),
        granularity: Mapping[FieldKey, float] | None = None,
    ) -> Run:
        """This model with a changed forward pass, as a run that exists only in memory.

        Args:
            uniform: The mechanisms whose weights are replaced by their mean.
            mute: Edges that get no weight, each a pair of nodes. A node is (side, field, value),
                (side, field) for all of its values, or (side, "id"). An LNNSR edge joins an id to
                an attribute of its side, or ("user", "id") to ("item", "id", a past item's id).
            shut_dimensions: GNN-A²'s gate dimensions to set to 0, numbered from 1.
            granularity: LNNSR's share, from 0 to 1, for each given (side, field). The other
                fields share the rest in their trained proportions.
        """
        fields = {"uniform": uniform, "mute": mute, "shut_dimensions": shut_dimensions}
        intervention = Intervention.parse(fields | {"granularity": granularity or {}})
        run = Run.__new__(Run)
        run._set_context(apply_intervention(self.context, intervention))
        return run

    def with_sheet(
        self,
        side: Side,
        sheet: Any,
        columns: Mapping[str, str] | None = None,
        *,
        reading: Columns | None = None,
    ) -> Run:
        """Store a new run with the same weights and an updated table of users or items.

        The last of the new run's `data.description.notes` says what changed.

        Args:
            side: `user` or `item`.
            sheet: A DataFrame or file with the new and changed rows.
            columns: Maps a renamed column to its field, to `id` or to `name`.
            reading: The file's `encoding`, `separator`, `decimal` and `header_rows`, and in
                `roles` the worksheet to use.
        """
        from whyrec.ingest.updating import update_feature_table

        data = update_feature_table(self.data.copy_unedited(), side, sheet, columns, reading)
        metadata, model = rebind_to_updated_data(self.metadata, self.get_storable_model(), data)
        return store_run(metadata, model, parent=self.metadata)

    def save(self, path: PathArgument, overwrite: bool = False) -> Path:
        """Save this run with its data, and return the absolute path.

        Args:
            path: A directory or a `.zip` file.
            overwrite: Replace a run that is saved there. No other file is ever replaced.
        """
        target = resolve_save_path(path, overwrite)
        exports.write_export(target, self.pack_files(), overwrite)
        return target

    def to_zip(self) -> bytes:
        """What `save` writes to a `.zip`."""
        return exports.create_zip(self.pack_files())

    def pack_files(self) -> Files:
        """The files of this run and of its data."""
        return serialization.pack_run(self.metadata, self.get_storable_model(), with_data=True)

    def get_storable_model(self) -> TensorScorer:
        """The model, for the store; a wrapped function is refused."""
        if not isinstance(model := self.context.base_model, TensorScorer):
            raise WhyRecError("A wrapped function is code, which is never stored. Wrap it again.")
        if self.model.intervention:
            raise WhyRecError("A run with an intervention is never stored. Use the original run.")
        return model


def resolve_save_path(path: PathArgument, overwrite: bool) -> Path:
    """Return the absolute `path` if a run may be saved there;"""
    target = resolve_output_path(path, overwrite)
    exports.check_target(target)
    return target


def store_run(metadata: RunMetadata, model: TensorScorer, parent: RunMetadata | None = None) -> Run:
    """Add a run to the store. `parent` is the run whose feature table it updates, if any."""
    entry = runs.store_run(serialization.pack_run(metadata, model), model.split.data, parent)
    return Run(entry.metadata, model, entry.directory)


def store_run_or_warn(metadata: RunMetadata, model: TensorScorer) -> Run:
    """Like `store_run`, but if the store is not writable, warn and return the run unstored."""
    try:
        return store_run(metadata, model)
    except WriteError as error:
        logger.warning(f"{error} The run is trained, but not in the store.")
    return Run(metadata, model)


def load_run(name: PathArgument, device: str = "auto") -> Run:
    """Open a run.

    Args:
        name: A directory or zip from `save`, a run's id or label, or DATASET/MODEL[/VARIANT].
        device: `auto`, `cpu` or `cuda[:N]`.
    """
    directory, archive = None, None
    # A label may be invalid as a path.
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(name).expanduser()
        if (path / METADATA_FILE).exists() or (path / serialization.WEIGHTS_FILE).exists():
            directory = path.resolve()
        elif path.is_file():
            archive = path
    if archive:
        metadata, model = exports.read_zip(archive, str(name))
    elif directory is None and isinstance(name, PathLike):
        raise WhyRecError(f"There is no saved run at {name}.")
    else:
        directory = directory or run_index.find_run(str(name)).directory
        metadata, model = runs.open_run_directory(directory)
    return Run(metadata, model.to(choose_device(device)), directory)
