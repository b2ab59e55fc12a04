"""Small generated datasets."""

import numpy as np
import pandas as pd

import whyrec

MARKUP_TEXTS = ["M*A*S*H", "<b>x</b>", "![](http://x)", "=1+1", "$5 and $6", ":smile: `code`"]
QUICK_CONFIG = {"epochs": 2, "dim": 8}


def make_shop_frames(users=60, items=40, per_user=14, seed=0):
    """Young users like toys and old ones tea. `u0` has no history and `i0` no attributes."""
    random = np.random.default_rng(seed)
    user_table = pd.DataFrame({"user_id": [f"u{n}" for n in range(users)]})
    user_table["age"] = random.choice(["young", "old"], users)
    user_table["region"] = random.choice(["north", "south", "east"], users)
    item_table = pd.DataFrame({"item_id": [f"i{n}" for n in range(items)]})
    item_table["name"] = [f"Thing {n}" for n in range(items)]
    item_table["kind"] = random.choice(["toy", "tea", "tool"], items)
    item_table["tags"] = [
        "|".join(random.choice(list("abcd"), 1 + n % 2, False)) for n in range(items)
    ]
    item_table.loc[0, ["kind", "tags"]] = None
    rows = []
    for user in user_table.iloc[1:].itertuples():
        liked = (item_table["kind"] == ("toy" if user.age == "young" else "tea")).to_numpy()
        probabilities = (1 + 5 * liked) / (1 + 5 * liked).sum()
        for item in random.choice(items, per_user, False, probabilities):
            rating = np.clip(round(2.6 + 1.8 * liked[item] + random.normal(0, 0.7)), 1, 5)
            rows.append((user.user_id, f"i{item}", rating))
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating"]), user_table, item_table


def make_shop(name="shop", **options):
    return whyrec.from_frames(*make_shop_frames(**options), name=name)


def make_hostile_shop():
    """Markup and formulas in every name, value and column heading."""
    log, user_table, item_table = make_shop_frames()
    item_table["name"] = [f"{MARKUP_TEXTS[n % 6]} {n}" for n in range(len(item_table))]
    user_table["name"] = [f"Secret {MARKUP_TEXTS[n % 6]} {n}" for n in range(len(user_table))]
    item_table["kind"] = item_table["kind"].map(
        dict(zip(["toy", "tea", "tool"], MARKUP_TEXTS[1:4], strict=True))
    )
    user_table["region"] = user_table["region"].map(
        dict(zip(["north", "south", "east"], MARKUP_TEXTS[:3], strict=True))
    )
    user_table, item_table = (
        user_table.rename(columns={"age": MARKUP_TEXTS[2]}),
        item_table.rename(columns={"tags": MARKUP_TEXTS[1]}),
    )
    return whyrec.from_frames(log, user_table, item_table, name="hostile")


def make_library(words=35):
    """The book `i1` has this many title words."""
    log, user_table, item_table = make_shop_frames()
    vocabulary = [f"word{n}" for n in range(words)]
    item_table["words"] = ["|".join(vocabulary[n % words :][:3]) for n in range(len(item_table))]
    item_table.loc[1, "words"] = "|".join(vocabulary)
    kinds = whyrec.Columns(item_kinds={"words": "several"})
    return whyrec.from_frames(log, user_table, item_table, name="library", columns=kinds)


def make_planted_rule(users=500, items=200, seed=0):
    """Labels follow one rule, students × comics. Every other field is noise."""
    random = np.random.default_rng(seed)
    user_table = pd.DataFrame({"user_id": [f"u{n}" for n in range(users)]})
    user_table["job"] = random.choice(["student", "nurse", "farmer", "pilot"], users)
    item_table = pd.DataFrame({"item_id": [f"i{n}" for n in range(items)]})
    item_table["genre"] = random.choice(["comics", "poetry", "travel", "law"], items)
    for table, prefix in ((user_table, "user"), (item_table, "item")):
        for number in range(2):
            table[f"{prefix}_noise{number}"] = random.choice(list("pqrs"), len(table))
    user, item = np.divmod(random.choice(users * items, 15_000, replace=False), items)
    rule = (user_table["job"].to_numpy()[user] == "student") & (
        item_table["genre"].to_numpy()[item] == "comics"
    )
    log = pd.DataFrame(
        {
            "user_id": user_table["user_id"].to_numpy()[user],
            "item_id": item_table["item_id"].to_numpy()[item],
        }
    )
    log["label"] = (random.random(len(log)) < np.where(rule, 0.9, 0.1)).astype(int)
    return whyrec.from_frames(log, user_table, item_table, name="planted")


def make_series(users=400, count=16, length=8, seed=0):
    """Each user follows two series, which no column names. `item_id` is s<series>-<part>."""
    random = np.random.default_rng(seed)
    ids = np.array([[f"s{s}-{part}" for part in range(length)] for s in range(count)])
    rows = []
    for user in range(users):
        followed = ids[random.choice(count, 2, replace=False)].ravel()
        item_ids = {*followed[random.random(len(followed)) < 0.75], *random.choice(ids.ravel(), 3)}
        rows += [(f"u{user}", item) for item in sorted(item_ids)]
    user_table = pd.DataFrame({"user_id": [f"u{n}" for n in range(users)]})
    user_table["region"] = random.choice(["north", "south", "east"], users)
    item_table = pd.DataFrame(
        {"item_id": ids.ravel(), "cover": random.choice(list("xyz"), ids.size)}
    )
    log = pd.DataFrame(rows, columns=["user_id", "item_id"])
    return whyrec.from_frames(log, user_table, item_table, name="series")


def make_aisles(users=400, items=160, per_user=24, seed=0):
    """The aisle alone sets popularity, parents like toys, and each side has a coin toss."""
    random = np.random.default_rng(seed)
    user_table = pd.DataFrame({"user_id": [f"u{n}" for n in range(users)]})
    user_table["stage"] = random.choice(["parent", "retired"], users)
    item_table = pd.DataFrame({"item_id": [f"i{n}" for n in range(items)]})
    item_table["aisle"] = random.choice(["bread", "toys", "garden", "tools"], items)
    user_table["user_coin"] = random.choice(["heads", "tails"], users)
    item_table["item_coin"] = random.choice(["heads", "tails"], items)
    popularity = (
        item_table["aisle"].map({"bread": 8, "toys": 2, "garden": 2, "tools": 0.7}).to_numpy()
    )
    rows = []
    for user in user_table.itertuples():
        preferred, avoided = ("toys", "garden") if user.stage == "parent" else ("garden", "toys")
        probabilities = (
            popularity * item_table["aisle"].map({preferred: 3, avoided: 0.2}).fillna(1).to_numpy()
        )
        item_ids = random.choice(items, per_user, False, probabilities / probabilities.sum())
        rows += [(user.user_id, f"i{item}") for item in item_ids]
    log = pd.DataFrame(rows, columns=["user_id", "item_id"])
    return whyrec.from_frames(log, user_table, item_table, name="aisles")
