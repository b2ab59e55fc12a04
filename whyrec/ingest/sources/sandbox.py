"""Generated shops whose purchase rules are known, so that a model can be checked against them.

The shipped runs depend on these tables' fingerprints: any change here requires retraining them.
Draws use NumPy's `RandomState`, whose stream is the same in every release.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from whyrec.data.dataset import NAME, SEPARATOR, Dataset, Description, Side, Wording

TERMS = (
    "WhyRec generates this data, and it was built to need a module of the network. "
    "It says nothing about real shoppers, and it is not a benchmark."
)
RULE_LOG_ODDS, DISCOUNT_LOG_ODDS = 2.5, 0.5
_HOLDOUT_PARTS = {"validation": (1_500, 40), "test": (4_000, 120)}
"""Part → its row count and user count. Evaluation ranks the catalogue once per held-out user."""
_START_TIME, _SECONDS_PER_OFFER = 1_704_067_200, 1_000
_WORDING = Wording("shopper", "shoppers", "product", "products", chose="bought")
_HEMISPHERES, _MONTHS = ("north", "south"), ("January", "July")
_AGES, _COLOURS = ("under 30", "30-49", "50 or more"), ("blue", "green", "grey", "red")
_HOBBIES = (
    *("baking", "camping", "chess", "cycling", "fishing", "gardening"),
    *("knitting", "painting", "photography", "running", "swimming", "yoga"),
)

type Fields = Mapping[str, tuple[tuple[str, ...], int]]
"""Field → its possible values, and how many of them each user or item has."""
type ValueTest = Callable[[Side, str, str], np.ndarray]
"""(side, field, value) → per pair, whether its user or item has that value."""


@dataclass(frozen=True)
class Sandbox:
    name: str
    title: str
    rules: str
    """`compute_log_odds` in words."""
    sizes: tuple[int, int, int]
    """The number of users, items and training rows. With few rows each, ids can learn little."""
    user_fields: Fields
    item_fields: Fields
    products: tuple[str, ...]
    """The nouns of the items' display names."""
    compute_log_odds: Callable[[ValueTest], np.ndarray]
    """The true log-odds of a purchase, for each pair."""

    @property
    def description(self) -> Description:
        about = f"A generated shop with known rules. {self.rules}"
        return Description(self.name, self.title, about, TERMS, _WORDING)

    def generate_dataset(self) -> Dataset:
        """Random offers, each with the label 1 if the shopper bought the product."""
        random, (user_count, item_count, training_row_count) = np.random.RandomState(0), self.sizes
        part_sizes = {"train": (training_row_count, user_count)} | _HOLDOUT_PARTS
        users = _sample_table(random, user_count, self.user_fields).rename_axis("user_id")
        items = _sample_table(random, item_count, self.item_fields).rename_axis("item_id")
        products = random.choice(self.products, item_count)
        names = zip(items["colour"], products, items.index, strict=True)
        items.insert(0, NAME, [" ".join(words).capitalize() for words in names])
        parts = [
            pd.DataFrame(
                {
                    "user_id": users.index[random.randint(part_user_count, size=row_count)],
                    "item_id": items.index[random.randint(len(items), size=row_count)],
                    "split": part,
                }
            )
            for part, (row_count, part_user_count) in part_sizes.items()
        ]
        offers = pd.concat(parts).drop_duplicates(["user_id", "item_id"], ignore_index=True)

        def has_value(side: Side, field: str, value: str) -> np.ndarray:
            cells = (users if side == "user" else items)[field]
            return cells.str.contains(value, regex=False)[offers[f"{side}_id"]].to_numpy(bool)

        log_odds = self.compute_log_odds(has_value)
        offers["label"] = (random.logistic(size=len(offers)) < log_odds).astype(float)
        offers["timestamp"] = _START_TIME + _SECONDS_PER_OFFER * np.arange(len(offers), dtype=float)
        return Dataset(self.description, users, items, offers)


def _sample_table(random: np.random.RandomState, row_count: int, fields: Fields) -> pd.DataFrame:
    table = pd.DataFrame(index=pd.RangeIndex(1, row_count + 1).astype("str"))
    for field, (values, value_count) in fields.items():
        order = random.random_sample((row_count, len(values))).argsort(1)
        cells = np.array(values)[np.sort(order[:, :value_count])]
        table[field] = list(map(SEPARATOR.join, cells.tolist()))
    return table


def _compute_season_log_odds(has_value: ValueTest) -> np.ndarray:
    is_winter = has_value("user", "hemisphere", "north") == has_value("user", "month", "January")
    is_winter_wear = has_value("item", "origin", "north") == has_value("item", "launch", "January")
    return np.where(is_winter == is_winter_wear, RULE_LOG_ODDS, -RULE_LOG_ODDS)


def _compute_hobby_log_odds(has_value: ValueTest) -> np.ndarray:
    matches = [has_value("user", "hobby", h) & has_value("item", "theme", h) for h in _HOBBIES]
    discount_signs = np.where(has_value("item", "price", "discounted"), 1, -1)
    rule_signs = np.where(np.any(matches, axis=0), 1, -1)
    return RULE_LOG_ODDS * rule_signs + DISCOUNT_LOG_ODDS * discount_signs


_SEASONS = Sandbox(
    name="sandbox",
    title="Sandbox: seasons",
    rules="Shoppers buy clothes that are in season. January is winter in the north and summer in "
    "the south, so a shopper's season follows from their hemisphere and month together, and a "
    "product's from its origin and launch. Age, colour and what they bought before do not matter.",
    sizes=(12_000, 3_000, 24_000),
    user_fields={"hemisphere": (_HEMISPHERES, 1), "month": (_MONTHS, 1), "age": (_AGES, 1)},
    item_fields={"origin": (_HEMISPHERES, 1), "launch": (_MONTHS, 1), "colour": (_COLOURS, 1)},
    products=("dress", "hat", "jacket", "shirt", "shoes", "socks", "trousers"),
    compute_log_odds=_compute_season_log_odds,
)
_GIFTS = Sandbox(
    name="sandbox-hobbies",
    title="Sandbox: hobbies",
    rules="Shoppers buy a gift if at least one of its two themes is among their four hobbies, and "
    "a discount helps a little. Age, colour and what they bought before do not matter.",
    sizes=(3_000, 1_000, 16_000),
    user_fields={"hobby": (_HOBBIES, 4), "age": (_AGES, 1)},
    item_fields={
        "theme": (_HOBBIES, 2),
        "price": (("discounted", "full"), 1),
        "colour": (_COLOURS, 1),
    },
    products=("bag", "calendar", "mug", "notebook", "poster", "puzzle"),
    compute_log_odds=_compute_hobby_log_odds,
)
SANDBOXES = {sandbox.name: sandbox for sandbox in (_SEASONS, _GIFTS)}


def find_sandbox(data: Dataset) -> Sandbox | None:
    """The sandbox whose rules generated `data`; None for other data, and for an edited copy."""
    sandbox = SANDBOXES.get(data.name)
    return sandbox if sandbox and data.fingerprint == _compute_fingerprint(data.name) else None


@cache
def _compute_fingerprint(name: str) -> str:
    return SANDBOXES[name].generate_dataset().copy_validated().fingerprint
