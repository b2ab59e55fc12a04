"""A smaller dataset for a quick first run."""

from dataclasses import replace

import numpy as np

from whyrec.data.dataset import Dataset, Note
from whyrec.errors import WhyRecError


def sample_users(dataset: Dataset, row_count: int, seed: int = 0) -> Dataset:
    """Sample users with all their interactions, until there are about `row_count` of those."""
    if row_count < 1:
        raise WhyRecError(f"row_count must be at least 1, not {row_count}.")
    users, items = dataset.pairs
    counts = np.bincount(users, minlength=len(dataset.users))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(counts))
    sampled_users = np.sort(order[: np.searchsorted(np.cumsum(counts[order]), row_count) + 1])
    row_mask = np.isin(users, sampled_users)
    message = f"A sample of {len(sampled_users):,} of {len(order):,} users; "
    message += "the others' rows are left out."
    source = dataset.description
    description = replace(
        source,
        name=source.name.removesuffix("-sample") + "-sample",
        title=f"{source.title or source.name} (sample)",
        notes=(*source.notes, Note("left out", "interactions", message, int((~row_mask).sum()))),
    )
    return Dataset(
        description,
        dataset.users.iloc[sampled_users],
        dataset.items.iloc[np.unique(items[row_mask])],
        dataset.interactions[row_mask].reset_index(drop=True),
    )
