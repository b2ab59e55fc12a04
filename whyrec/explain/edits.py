"""Edits of a pair's attributes and history, and the profiles that result."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whyrec.data.dataset import HISTORY, ID, SIDES, Side
from whyrec.data.times import TimeLike, parse_time, require_first_times
from whyrec.data.vocabulary import UNKNOWN, Player, lookup_indices
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.models.contract import Scorer
from whyrec.models.profiles import UNKNOWN_INDEX, History, HistoryEdits, Profile
from whyrec.run_statistics.interests.partition import find_interests

PlayerLike = Iterable[object]
"""(side, field, value)."""
HistoryLike = Mapping[str, float | None] | Iterable[object]
"""Item ids, or a mapping from item ids to ratings."""


@dataclass(frozen=True)
class Edits:
    """The arguments of `Run.what_if`, validated and hashable."""

    remove: tuple[Player, ...] = ()
    add: tuple[Player, ...] = ()
    remove_history: tuple[str, ...] = ()
    add_history: tuple[tuple[str, float | None], ...] = ()
    """(item id, rating). Each replaces any interaction with its item; None is the top rating."""
    as_of: float | None = None
    """Seconds since 1970. The user's history is cut off at this time, before the edits apply.
    It is not itself an edit: length, iteration and JSON leave it out."""
    remove_interests: tuple[str, ...] = ()
    """Labels. Their interactions leave the history, before `add_history` is applied."""

    @classmethod
    def from_arguments(
        cls,
        remove: Iterable[PlayerLike] = (),
        add: Iterable[PlayerLike] = (),
        remove_history: Iterable[object] = (),
        add_history: HistoryLike | None = None,
        as_of: TimeLike | None = None,
        remove_interests: Iterable[str] = (),
    ) -> Edits:
        """Parse the arguments of `Run.what_if`."""
        if isinstance(add_history, Mapping):
            add_history = list(add_history.items())
        ratings = dict(map(_parse_interaction, _ensure_iterable(add_history)))
        return cls(
            tuple(map(_parse_player, remove)),
            tuple(map(_parse_player, add)),
            tuple(dict.fromkeys(map(str, _ensure_iterable(remove_history)))),
            tuple(ratings.items()),
            remove_interests=tuple(dict.fromkeys(map(str, _ensure_iterable(remove_interests)))),
        ).with_time(as_of)

    def with_time(self, as_of: TimeLike | None) -> Edits:
        """The same edits on the history before `as_of`, or on all of it for None."""
        return replace(self, as_of=None if as_of is None else parse_time(as_of))

    @property
    def _by_kind(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if name != "as_of"}

    def to_json(self) -> str:
        """Compact JSON for a URL; the empty string if there are no edits."""
        fields = {name: value for name, value in self._by_kind.items() if value}
        return json.dumps(fields, separators=(",", ":"), ensure_ascii=False) if fields else ""

    @classmethod
    def from_json(cls, text: str) -> Edits:
        """The inverse of `to_json`."""
        try:
            return cls.from_arguments(**json.loads(text or "{}"))
        except ValueError, TypeError:
            raise WhyRecError("The edits in this link cannot be read.") from None

    def __len__(self) -> int:
        return sum(map(len, self._by_kind.values()))

    def __iter__(self) -> Iterator[Edits]:
        """Each edit on its own, in the order of application."""
        for name, values in self._by_kind.items():
            yield from (replace(Edits(as_of=self.as_of), **{name: (value,)}) for value in values)

    def __add__(self, other: Edits) -> Edits:
        fields: dict[str, Any] = {
            name: values + getattr(other, name) for name, values in self._by_kind.items()
        }
        return replace(self, **fields)

    def compose(self, later: Edits) -> Edits:
        """These edits followed by `later`. An addition and a removal of one thing cancel out."""
        added_items = {item_id for item_id, _ in self.add_history}
        history = {k: rating for k, rating in self.add_history if k not in later.remove_history}
        return Edits.from_arguments(
            remove=[
                *(p for p in self.remove if p not in later.add),
                *(p for p in later.remove if p not in self.add),
            ],
            add=[
                *(p for p in self.add if p not in later.remove),
                *(p for p in later.add if p not in self.remove),
            ],
            remove_history=[
                *self.remove_history,
                *(k for k in later.remove_history if k not in added_items),
            ],
            add_history=history | dict(later.add_history),
            as_of=self.as_of,
            remove_interests=self.remove_interests + later.remove_interests,
        )

    def subtract(self, base: Edits) -> Edits:
        """The inverse of `compose`: the edits that turn `base`, which only adds, into these."""
        added_items = dict(self.add_history)
        dropped_items = [item_id for item_id, _ in base.add_history if item_id not in added_items]
        return replace(
            self,
            remove=(*self.remove, *(player for player in base.add if player not in self.add)),
            add=tuple(player for player in self.add if player not in base.add),
            remove_history=(*self.remove_history, *dropped_items),
            add_history=tuple(pair for pair in self.add_history if pair not in base.add_history),
        )


def _ensure_iterable(value: object) -> Iterable[object]:
    """A single id becomes a list of one."""
    if value is None:
        return ()
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _parse_interaction(value: Any) -> tuple[str, float | None]:
    item, rating = value if isinstance(value, tuple | list) and len(value) == 2 else (value, None)
    try:
        return str(item), None if rating is None or np.isnan(float(rating)) else float(rating)
    except ValueError, TypeError:
        raise WhyRecError(f"The rating of {item!r} must be a number, not {rating!r}.") from None


def _parse_player(value: PlayerLike) -> Player:
    parts = [value] if isinstance(value, str) else [str(part) for part in value]
    if len(parts) != 3 or parts[0] not in SIDES:
        raise WhyRecError(f"An edit is ('user' or 'item', field, value), not {value!r}.")
    return Player(*parts)


def build_profile(model: Scorer, side: Side, entity_id: str | None, edits: Edits) -> Profile:
    """The profile of `entity_id`, or an empty one for None, after `edits`."""
    profile = Profile()
    if entity_id is not None:
        profile = model.get_profile(side, lookup_indices(model.split.data, side, [entity_id])[0])
    if side == "user" and edits.as_of is not None:
        profile = _cut_off_history(model, profile, edits.as_of)
    if side == "user" and (edits.remove_history or edits.add_history or edits.remove_interests):
        profile = _remove_interactions(model, profile, edits.remove_history)
    if side == "user" and edits.remove_interests:
        profile = _remove_interests(model, profile, edits.remove_interests)
    for player in (player for player in edits.remove if player.side == side):
        profile = _remove_player(model, side, profile, player)
    for player in (player for player in edits.add if player.side == side):
        if player.field in (ID, HISTORY):
            raise WhyRecError(f"Only attribute values can be added, not {player.field!r}.")
        profile = replace(profile, values=model.add_value(profile.values, player))
    if side == "user" and edits.add_history:
        profile = _add_interactions(model, profile, edits.add_history)
    return profile


def filter_applicable_edits(
    model: Scorer, user: str | None, item: str | None, edits: Edits
) -> tuple[Edits, list[str]]:
    """The `edits` that `model` accepts for this pair, and the error messages of the others."""

    def find_error(candidate: Edits) -> str | None:
        try:
            build_profile(model, "user", user, candidate)
            build_profile(model, "item", item, candidate)
        except WhyRecError as error:
            return str(error)
        return None

    if find_error(edits) is None:
        return edits, []
    accepted, messages = Edits(as_of=edits.as_of), []
    for edit in edits:
        if message := find_error(accepted + edit):
            messages.append(message)
        else:
            accepted += edit
    return accepted, list(dict.fromkeys(messages))


def get_edited_history(model: Scorer, side: Side, profile: Profile) -> History:
    """The history that the model reads for `profile`, after its edits."""
    stored = model.get_history(side, profile.index)
    is_retained = ~np.isin(stored.neighbours, profile.history_edits.removed)
    added = np.array(profile.history_edits.added).reshape(-1, 2)
    neighbours = np.append(stored.neighbours[is_retained], added[:, 0].astype(np.int64))
    return History(neighbours, np.append(stored.ratings[is_retained], added[:, 1]))


def _cut_off_history(model: Scorer, profile: Profile, as_of: float) -> Profile:
    data = model.split.data
    rows = data.get_user_rows(profile.index)
    later_items = data.pairs[1][rows[require_first_times(data)[rows] >= as_of]]
    removed = np.intersect1d(model.get_history("user", profile.index).neighbours, later_items)
    return replace(profile, history_edits=HistoryEdits(tuple(removed.tolist())))


def _remove_player(model: Scorer, side: Side, profile: Profile, player: Player) -> Profile:
    if player.field == ID:
        return replace(profile, index=UNKNOWN_INDEX, history_edits=HistoryEdits())
    if player.field == HISTORY and model.reads_history:
        neighbours = get_edited_history(model, side, profile).neighbours.tolist()
        return replace(profile, history_edits=profile.history_edits.remove_neighbours(neighbours))
    players = map(model.get_player, profile.values)
    field_values = [other.value for other in players if other.field == player.field]
    if not field_values and player.value == UNKNOWN and player[:2] in model.vocabulary.blocks:
        return profile
    token = model.get_profile_token(profile, player)
    if token not in profile.values:
        raise UnknownNameError(f"{player.field} of this {side}", player.value, field_values)
    return replace(profile, values=tuple(other for other in profile.values if other != token))


def _remove_interactions(model: Scorer, profile: Profile, item_ids: tuple[str, ...]) -> Profile:
    if not model.reads_history:
        raise WhyRecError(
            "This model reads no history, so there is none to edit. For one that does, use "
            "whyrec.wrap with history=True; docs/your-model.md shows this for ALS."
        )
    items = lookup_indices(model.split.data, "item", item_ids)
    in_history = np.isin(items, get_edited_history(model, "user", profile).neighbours)
    if not in_history.all():
        missing_id = item_ids[int(in_history.argmin())]
        raise WhyRecError(f"The item {missing_id!r} is not in the history that this run reads.")
    return replace(profile, history_edits=profile.history_edits.remove_neighbours(items.tolist()))


def _remove_interests(model: Scorer, profile: Profile, labels: tuple[str, ...]) -> Profile:
    interests = find_interests(model.split.data)
    items = get_edited_history(model, "user", profile).neighbours
    is_removed = np.isin(interests.item_interests[items], list(map(interests.get_index, labels)))
    history_edits = profile.history_edits.remove_neighbours(items[is_removed].tolist())
    return replace(profile, history_edits=history_edits)


def _add_interactions(
    model: Scorer, profile: Profile, interactions: tuple[tuple[str, float | None], ...]
) -> Profile:
    item_ids = [item_id for item_id, _ in interactions]
    items = lookup_indices(model.split.data, "item", item_ids).tolist()
    current_items = get_edited_history(model, "user", profile).neighbours
    replaced_items = [item for item in items if item in current_items]
    removed = set(profile.history_edits.remove_neighbours(replaced_items).removed)
    stored_ratings = dict(zip(*model.get_history("user", profile.index), strict=True))
    added = []
    for item, (item_id, requested_rating) in zip(items, interactions, strict=True):
        if model.is_cold("item", item):
            raise WhyRecError(
                f"The item {item_id!r} has no training rows, so no history can hold it."
            )
        rating = resolve_rating(model, requested_rating)
        if item in stored_ratings and np.array_equal(stored_ratings[item], rating, equal_nan=True):
            removed.discard(item)
        elif model.reads_interaction(rating):
            added.append((item, rating))
    return replace(profile, history_edits=HistoryEdits(tuple(sorted(removed)), tuple(added)))


def resolve_rating(model: Scorer, rating: float | None) -> float:
    """Validate `rating` against the dataset's range. None becomes the top rating."""
    data = model.split.data
    if "label" in data.interactions:
        return 1.0 if rating is None else float(rating > 0)
    if not data.has_ratings:
        return np.nan
    low, high = data.rating_range
    if rating is not None and not low <= rating <= high:
        raise WhyRecError(f"A rating must be from {low:g} to {high:g}, not {rating:g}.")
    return high if rating is None else rating
