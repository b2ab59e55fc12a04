import numpy as np
import pandas as pd

import whyrec
from whyrec.data.names import DisplayNames
from whyrec.ui.search import get_entity_index

EXPECTED_LABELS = {
    "whole milk": "whole milk",
    "yogurt": "yogurt",
    "UHT-milk": "UHT-milk",
    "Toy Story (1995)": "Toy Story (1995)",
    "牛奶": "牛奶",
    "129005": "Item 129005",
    "sku-12": "Item sku-12",
    "B00X4WHP5E": "Item B00X4WHP5E",
    "12 34": "Item 12 34",
    "A": "Item A",
}


def test_only_ids_that_are_codes_get_the_noun():
    rows = [(f"u{user}", item) for user in range(6) for item in EXPECTED_LABELS]
    data = whyrec.from_frames(pd.DataFrame(rows, columns=["user_id", "item_id"]))
    names = DisplayNames(data)
    table = names.build_name_table("item", np.arange(len(data.items)))

    assert {item: names.format_entity("item", item) for item in EXPECTED_LABELS} == EXPECTED_LABELS
    assert dict(zip(table["item_id"], table["name"], strict=True)) == EXPECTED_LABELS
    assert get_entity_index(data, "item").labels.to_dict() == EXPECTED_LABELS
    assert names.format_entity("user", "u1") == "User u1"
