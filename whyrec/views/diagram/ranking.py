"""The pair's rank and the user's top 10, compared with those before an intervention."""

from typing import NamedTuple

from whyrec.explain.pair import ScoredPair
from whyrec.progress import ProgressCallback
from whyrec.recommend.top_k import ListQuery, recommend_items

LIST_LENGTH = 10


class RankingEntry(NamedTuple):
    rank: int
    name: str
    is_current: bool
    """Whether it is the pair's item."""
    direction: str
    """`up`, `down`, or empty if its rank is unchanged."""
    movement: str
    description: str


class RankingChange(NamedTuple):
    rank: str
    rank_note: str
    heading: str
    entries: list[RankingEntry]


def _list_top_items(pair: ScoredPair, progress: ProgressCallback) -> list[str]:
    query = ListQuery(pair.user, pair.edits, LIST_LENGTH)
    return recommend_items(pair.context, query, progress)["item_id"].tolist()


def _format_rank(pair: ScoredPair, top_items: list[str]) -> str:
    """A listed item's rank is its position in the list."""
    if pair.item in top_items:
        return f"#{top_items.index(pair.item) + 1}"
    rank = pair.compute_rank(pair.is_new_to_user)
    return f"{'≈ ' * rank.is_estimated}#{rank.position:,}"


def compare_rankings(
    pair: ScoredPair, original: ScoredPair, progress: ProgressCallback
) -> RankingChange:
    """`pair` is `original` under an intervention, or `original` itself."""
    names, wording = pair.context.names, pair.context.data.wording
    items, previous_items = (_list_top_items(side, progress) for side in (pair, original))
    entries = []
    for rank, item in enumerate(items, 1):
        name = names.format_entity("item", item)
        direction, movement, description = "up", "new", f"{name}: was not in the list"
        if item in previous_items:
            rise = previous_items.index(item) + 1 - rank
            direction = "up" if rise > 0 else "down" if rise else ""
            movement = f"{'▲' if rise > 0 else '▼'}{abs(rise)}" if rise else ""
            description = f"{name}: was #{rank + rise}" if rise else name
        entries.append(
            RankingEntry(rank, name, item == pair.item, direction, movement, description)
        )
    heading = f"This {wording.user}'s top {len(items)}"
    scope = "of those new to them"
    rank_note = scope if pair.is_new_to_user else f"of all {wording.items}"
    if pair is not original:
        rank_note = f"was {_format_rank(original, previous_items)}, {rank_note}"
        dropped = [
            names.format_entity("item", item) for item in previous_items if item not in items
        ]
        if dropped:
            heading += f". Dropped out: {'; '.join(dropped)}"
        else:
            heading += " is unchanged" if items == previous_items else " has only changed order"
    return RankingChange(_format_rank(pair, items), rank_note, heading, entries)
