"""Generates a small synthetic order table as an example of the input layout."""

import random
from datetime import date, timedelta

import pandas as pd

FILE_NAME = "sample-orders.csv"
_AISLES = {
    "tea": ("Green tea", "Black tea", "Mint tea", "Chai"),
    "bakery": ("Rye bread", "Bagels", "Scones", "Baguette"),
    "baby": ("Nappies", "Wipes", "Apple purée", "Teething ring"),
    "fitness": ("Protein bar", "Energy gel", "Oat drink", "Trail mix"),
    "frozen": ("Pizza", "Peas", "Ice cream", "Fish fingers"),
}
_PREFERRED_AISLES = {
    "single": ("fitness", "frozen"),
    "couple": ("tea", "bakery"),
    "family": ("baby", "frozen"),
}
_RANGES = {"Basic": "value", "Gold": "premium"}


def generate_orders_csv() -> bytes:
    """Each household type prefers two aisles, and Gold customers prefer the premium range."""
    rng = random.Random(0)
    products = [
        {"Product Name": f"{name}, {range_}", "Aisle": aisle, "Range": range_}
        for aisle, names in _AISLES.items()
        for name in names
        for range_ in _RANGES.values()
    ]
    rows = []
    for customer in range(1, 81):
        household, tier = rng.choice(list(_PREFERRED_AISLES)), rng.choice(list(_RANGES))
        weights = [
            (8 if product["Aisle"] in _PREFERRED_AISLES[household] else 1)
            * (4 if product["Range"] == _RANGES[tier] else 1)
            for product in products
        ]
        customer_cells = {"Customer ID": f"C{customer:03}", "Customer Name": f"Shopper {customer}"}
        customer_cells |= {"Household": household, "Tier": tier}
        for index in rng.choices(range(len(products)), weights, k=14):
            day = {"Order Date": date(2024, 1, 1) + timedelta(rng.randrange(366))}
            product = {"Product ID": f"P{index + 1:02}", **products[index]}
            rows.append(day | customer_cells | product | {"Quantity": rng.randint(1, 3)})
    orders = pd.DataFrame(rows).sort_values("Order Date", kind="stable")
    return orders.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")
