"""Generated data with a little structure to learn, in any size."""

from pathlib import Path

import numpy as np
import pandas as pd

from whyrec.data.dataset import Dataset, Description, Protocol

CLUSTER_COUNT = 20


def _sample_pairs(
    users: int, items: int, rows: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs: every item once if there is room, and the rest mostly popular ones."""
    item = (items * random.random(int(rows * 1.3)) ** 3).astype(np.int64)
    covered_count = min(items, rows // 2)
    item[:covered_count] = np.arange(covered_count)
    user = random.integers(users, size=len(item))
    # 60% of the pairs are within one cluster, which is the id modulo CLUSTER_COUNT.
    is_in_cluster = random.random(len(item)) < 0.6
    cluster_user = (user // CLUSTER_COUNT * CLUSTER_COUNT + item % CLUSTER_COUNT) % users
    user = np.where(is_in_cluster, cluster_user, user)
    return np.divmod(pd.unique(user * items + item)[:rows], items)


def generate_dataset(
    name: str, users: int, items: int, rows: int, item_values: tuple[int, ...]
) -> Dataset:
    """Ratings, six user fields, and an item field with each of these numbers of values."""
    random = np.random.default_rng(0)
    user, item = _sample_pairs(users, items, rows, random)

    def create_features(count: int, key: str, sizes: tuple[int, ...]) -> pd.DataFrame:
        columns = {"taste": np.arange(count) % CLUSTER_COUNT}
        columns |= {f"field_{n}": random.permutation(count) % size for n, size in enumerate(sizes)}
        table = pd.DataFrame(columns, pd.Index(np.arange(count).astype(str), name=key))
        return "v" + table.astype(str)

    feature_tables = (
        create_features(users, "user_id", (2, 3, 3, 4, 4)),
        create_features(items, "item_id", item_values),
    )
    ratings = 3 + (user % CLUSTER_COUNT == item % CLUSTER_COUNT) + random.normal(0, 0.8, len(user))
    ids = {
        "user_id": feature_tables[0].index.take(user),
        "item_id": feature_tables[1].index.take(item),
    }
    log = pd.DataFrame(ids | {"rating": ratings.round().clip(1, 5)})
    return Dataset(
        Description(name, protocol=Protocol(4, every_row_positive=True)), *feature_tables, log
    )


def generate_taobao_shaped() -> Dataset:
    """2.6 million rows, 372,000 items and 434,000 attribute values."""
    return generate_dataset(
        "taobao-shaped", 4_532, 372_000, 2_600_000, (6_000, 230_000, 140_000, 58_000)
    )


def generate_by_row_count(millions: int) -> Dataset:
    """Users and items grow with the rows."""
    return generate_dataset(
        f"generated-{millions}m", 6_000 * millions, 4_000 * millions, millions * 10**6, (12, 200)
    )


def write_taobao_log(directory: Path, users: int, items: int, rows: int) -> None:
    """The three tables of Taobao's ad log, with their original column names."""
    random = np.random.default_rng(0)
    user, item = _sample_pairs(users, items, rows, random)
    clicked = random.random(len(user)) < np.where(
        user % CLUSTER_COUNT == item % CLUSTER_COUNT, 0.8, 0.15
    )
    log = {"user": user, "time_stamp": 1_494_000_000 + np.arange(len(user)), "adgroup_id": item}
    log |= {"pid": np.full(len(user), "430548_1007"), "nonclk": 1 - clicked, "clk": 1 * clicked}
    item_columns = {"adgroup_id": np.arange(items), "cate_id": np.arange(items) % CLUSTER_COUNT}
    item_columns |= {
        name: random.integers(30, size=items)
        for name in ("campaign_id", "customer", "brand", "price")
    }
    user_columns = {"userid": np.arange(users), "cms_segid": np.arange(users) % CLUSTER_COUNT}
    codes = ("cms_group_id", "final_gender_code", "age_level", "pvalue_level", "shopping_level")
    user_columns |= {
        name: random.integers(1, 3, users)
        for name in (*codes, "occupation", "new_user_class_level ")
    }
    for name, table in {
        "raw_sample": log,
        "ad_feature": item_columns,
        "user_profile": user_columns,
    }.items():
        pd.DataFrame(table).to_csv(directory / f"{name}.csv", index=False)
