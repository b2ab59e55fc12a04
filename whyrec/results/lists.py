"""The tables of `Run.recommend_all` and `Run.write_lists`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa

from whyrec.context import RunContext
from whyrec.explain import bulk
from whyrec.locations import PathArgument
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.recommend.batch import iterate_lists
from whyrec.views.explanation.list_reasons import validate_reason_style
from whyrec.views.lists import add_reasons

_COLUMNS = {"user_id": "string", "rank": "int64", "item_id": "string", "score": "float64"}
_REASON_COLUMNS = {"for_everyone": "float64", "reasons": "string"}


@dataclass(frozen=True)
class BatchLists:
    """A stream of many users' lists. The fields are the arguments of `Run.recommend_all`."""

    context: RunContext
    k: int
    users: Iterable[object] | None = None
    include_seen: bool = False
    reasons: bool = False
    workers: int | None = None
    scheduler: str | None = None
    progress: ProgressCallback = ignore_progress
    reason_style: str | None = None

    @property
    def has_reasons(self) -> bool:
        return self.reasons or self.reason_style is not None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(_COLUMNS | (_REASON_COLUMNS if self.has_reasons else {}))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        style = "analyst" if self.reason_style is None else self.reason_style
        validate_reason_style(style)
        annotate = partial(add_reasons, style=style) if self.has_reasons else None
        execution = self.workers, self.scheduler, self.progress
        return iterate_lists(
            self.context, self.k, self.users, self.include_seen, annotate, *execution
        )

    def to_table(self) -> pd.DataFrame:
        return pd.concat(list(self) or [self.schema.empty_table().to_pandas()], ignore_index=True)

    def write_file(self, path: PathArgument, overwrite: bool) -> int:
        """Stream the lists to a Parquet or CSV file, and return the number of rows."""
        target = bulk.resolve_table_path(path, overwrite)
        return bulk.write_table_stream(iter(self), self.schema, target)
