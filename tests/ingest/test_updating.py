import pandas as pd
import pytest

import whyrec
from whyrec.errors import WhyRecError
from whyrec.ingest.updating import get_update_notes, update_feature_table

IDS = [f"i{n}" for n in range(40)]
ITEMS = pd.DataFrame(
    {
        "item_id": IDS,
        "name": [f"Thing {n}" for n in range(40)],
        "price": range(40),
        "colour": ["red", "green", "blue", "black"] * 10,
        "on_sale": ["yes", "no"] * 20,
    }
)


@pytest.fixture(scope="module")
def original():
    log = pd.DataFrame({"user_id": list("abcde") * 8, "item_id": IDS})
    return whyrec.from_frames(log, items=ITEMS)


def join_update_notes(old, new):
    return " ".join(note.message for note in get_update_notes(old, new))


@pytest.mark.parametrize("blank", ["", None, "n/a"])
def test_blank_cells_keep_their_values_and_the_change_is_reported(original, blank):
    row = {"item_id": ["i0"], "name": [""], "price": [39], "colour": [blank], "on_sale": [blank]}
    new = update_feature_table(original, "item", pd.DataFrame(row))
    expected = original.items.copy()
    expected.loc["i0", "price"] = original.items.at["i39", "price"]
    assert new.items.equals(expected)
    assert "0 new, 1 changed, 39 as they were" in join_update_notes(original, new)
    assert "'price' changed, such as for 'i0'" in join_update_notes(original, new)


def test_a_value_is_removed_only_on_request(original):
    table = pd.DataFrame({"item_id": ["i0"], "price": ["(none)"], "colour": ["(None)"]})
    new = update_feature_table(original, "item", table)
    assert new.items.loc["i0"].fillna("∅").tolist() == ["Thing 0", "∅", "∅", "yes"]


def test_renamed_columns_are_recognised_by_their_values(original):
    table = ITEMS.copy()
    table.loc[40] = ["new", "Kettle", 3, "blue", "no"]
    table.loc[0, "colour"] = "green"
    renamed = table.set_axis(["Ref", "Label", "Cost", "Farbe", "Offer"], axis=1)
    new = update_feature_table(original, "item", renamed.assign(stock=7, fragile="yes"))
    assert new.items.equals(update_feature_table(original, "item", table).items)
    assert "'Cost' is read as 'price'" in join_update_notes(original, new)
    assert "1 new, 1 changed" in join_update_notes(
        original, new
    ) and "'stock', 'fragile'" in join_update_notes(original, new)


def test_an_unmatched_column_is_reported_and_can_be_mapped(original):
    table = pd.DataFrame({"Ref": ["new"], "Cost": [3], "Farbe": ["blue"], "Fragile": ["no"]})
    with pytest.raises(WhyRecError, match="no column 'item_id'"):
        update_feature_table(original, "item", table)
    new = update_feature_table(original, "item", table, {"Ref": "id"})
    assert new.items.loc["new"].fillna("∅").tolist() == ["∅", "∅", "blue", "∅"]
    assert "lacks 'price', 'on_sale'" in join_update_notes(original, new)
    new = update_feature_table(original, "item", table, {"Ref": "id", "cost": "price"})
    assert new.items.at["new", "price"] == original.items.at["i3", "price"]
    with pytest.raises(WhyRecError, match="Did you mean 'price'"):
        update_feature_table(original, "item", table, {"Cost": "prize"})
