"""The embeddings of attribute values: a 2-D projection, and nearest neighbours."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from whyrec.analysis.overview.affinity import count_value_support
from whyrec.context import RunContext
from whyrec.data.dataset import ID, SIDES, Side
from whyrec.data.vocabulary import Player
from whyrec.errors import WhyRecError

MAX_VALUES_PER_FIELD = 150


def _get_unit_embeddings(context: RunContext) -> np.ndarray:
    weights = context.model.get_embeddings()
    if weights is None or not context.model.vocabulary.attribute_fields:
        raise WhyRecError("This run has no attribute embeddings.")
    return weights / (np.linalg.norm(weights, axis=1, keepdims=True) + 1e-12)


def _count_token_support(context: RunContext, side: Side, field: str) -> pd.Series:
    first_token, values = context.model.vocabulary.blocks[side, field]
    support = count_value_support(context, side, field, len(values))
    support = support[support.index.isin(values)]
    return support.set_axis(first_token + values.get_indexer(support.index))


def project_embeddings(context: RunContext, extra_players: Iterable[Player] = ()) -> pd.DataFrame:
    """Project each field's most frequent values, and `extra_players`, on two principal axes."""
    embeddings, vocabulary = _get_unit_embeddings(context), context.model.vocabulary
    supports = [
        _count_token_support(context, side, field)
        for side in SIDES
        for field in context.get_fields(side)
    ]
    common_tokens = pd.concat(support.head(MAX_VALUES_PER_FIELD) for support in supports).index
    extra_tokens = pd.Index([vocabulary.get_token(player) for player in extra_players], int)
    tokens = common_tokens.append(extra_tokens.difference(common_tokens))
    # The axes come from `common_tokens` only, so that `extra_players` move no other point.
    points = embeddings[tokens] - embeddings[common_tokens].mean(0)
    _, singular_values, axes = np.linalg.svd(points[: len(common_tokens)], full_matrices=False)
    coordinates = np.pad(points @ axes[:2].T, ((0, 0), (0, 1)))
    counts = pd.concat(supports).reindex(tokens, fill_value=0).astype(int)
    table = vocabulary.table.loc[tokens].assign(x=coordinates[:, 0], y=coordinates[:, 1])
    table = table.assign(records=counts).reset_index(drop=True)
    variances = singular_values**2
    table.attrs["variance_shown"] = float(variances[:2].sum() / (variances.sum() or 1))
    return table


def find_neighbors(context: RunContext, player: Player, count: int = 8) -> pd.DataFrame:
    """The `count` attribute values with the highest cosine similarity to `player`."""
    embeddings, vocabulary = _get_unit_embeddings(context), context.model.vocabulary
    token = vocabulary.get_token(player)
    table = vocabulary.table.assign(cosine=embeddings @ embeddings[token]).drop([0, token])
    return table[table["field"] != ID].nlargest(count, "cosine").reset_index(drop=True)
