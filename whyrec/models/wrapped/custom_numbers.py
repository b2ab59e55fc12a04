"""Tokens for what-if numbers that no user or item has."""

import threading
from dataclasses import dataclass
from itertools import count
from weakref import WeakValueDictionary

from whyrec.data.vocabulary import Player


@dataclass(frozen=True)
class CustomNumber:
    token: int
    player: Player
    number: float


class _OwningToken(int):
    """A token that keeps its number registered for as long as a profile refers to it."""

    entry: CustomNumber


class CustomNumbers:
    """A registry of weak references, so that requests leave no state behind.

    Tokens are never reused, so a cache entry cannot be mistaken for another number's.
    """

    def __init__(self, first_token: int) -> None:
        self._next_tokens = count(first_token)
        self._by_token: WeakValueDictionary[int, CustomNumber] = WeakValueDictionary()
        self._by_value: WeakValueDictionary[object, CustomNumber] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._by_token)

    def __getitem__(self, token: int) -> CustomNumber:
        return self._by_token[token]

    def get_token(self, player: Player, number: float) -> int:
        key = player.side, player.field, number
        with self._lock:
            entry = self._by_value.get(key) or CustomNumber(next(self._next_tokens), player, number)
            self._by_token[entry.token] = self._by_value[key] = entry
        token = _OwningToken(entry.token)
        token.entry = entry
        return token
