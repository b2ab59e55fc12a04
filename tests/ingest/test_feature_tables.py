import json

import pandas as pd
import pytest

from whyrec.data.dataset import Dataset, Description
from whyrec.errors import WhyRecError
from whyrec.ingest.updating import update_feature_table

ITEMS = range(50)
LOG = "user_id,item_id\n" + "".join(f"u{u},{i}\n" for i in ITEMS for u in range(1 + i * 7 % 10))


def create_item_csv(**columns):
    return pd.DataFrame({"item_id": ITEMS, **columns}).to_csv(index=False)


def test_ids_that_a_spreadsheet_made_decimal_join(load_csv, find_note):
    data = load_csv("user_id,item_id\na,7.0\nb,7\nb,8.0\n", items="item_id,size\n7,S\n8,L\n9.0,M\n")
    assert data.interactions["item_id"].tolist() == ["7", "7", "8"]
    assert data.items["size"].to_dict() == {"7": "S", "8": "L", "9": "M"}
    find_note(data, "changed", "like 7.0")


def test_a_table_that_lists_both_forms_means_two_ids(load_csv):
    data = load_csv("user_id,item_id\na,7.0\na,7\n", items="item_id,size\n7,S\n7.0,L\n")
    assert data.items["size"].to_dict() == {"7": "S", "7.0": "L"}


def test_ids_on_one_side_only_are_kept_and_reported(load_csv, find_note):
    data = load_csv("user_id,item_id\na,1\na,7\n", items="item_id,size\n007,S\n1,M\n1,L\n,X\n")
    assert data.items["size"].fillna("∅").to_dict() == {"007": "S", "1": "L", "7": "∅"}
    assert find_note(data, "warning", "no row here, such as '7'").rows == 1
    assert find_note(data, "warning", "no interactions, such as '007'").rows == 1
    assert find_note(data, "left out", "comes again").rows == 1
    assert find_note(data, "left out", "no id").rows == 1
    find_note(data, "warning", "leading zeros")


def test_a_table_that_joins_nothing_is_refused(load_csv):
    with pytest.raises(WhyRecError, match=r"items\.csv, column 'item_id', row 2: '007' .* '7'"):
        load_csv("user_id,item_id\na,7\n", items="item_id,size\n007,S\n")


def test_a_row_of_totals_is_no_item(load_csv, find_note):
    data = load_csv(LOG, items=create_item_csv(price=ITEMS) + "Total,1225\n")
    assert len(data.items) == 50
    find_note(data, "left out", "totals")


def test_many_numbers_become_bins_and_few_stay(load_csv):
    price, mostly_zero = [f"${n}.50" for n in ITEMS], [0] * 30 + list(range(1, 21))
    data = load_csv(
        LOG,
        items=create_item_csv(age=ITEMS, price=price, discount=mostly_zero, doors=[2.0, 4] * 25),
    )
    assert data.items["age"].value_counts().to_dict() == dict.fromkeys(
        ["under 10", "10-19", "20-29", "30-39", "40 or more"], 10
    )
    assert data.items.loc["15", "price"] == "10 to under 20"
    assert (data.items["discount"] == "under 1").sum() == 30
    assert set(data.items["doors"]) == {"2", "4"}


def test_uninformative_columns_are_dropped_with_a_reason(load_csv, find_note):
    blurb = [f"this is a long and rambling text on item {n}, really" for n in ITEMS]
    urls = [f"pictures/{n}.png" for n in ITEMS]
    data = load_csv(
        LOG,
        items=create_item_csv(empty="NULL", same="x", blurb=blurb, url=urls, flag=["y", ""] * 25),
    )
    assert data.get_fields("item") == ["flag"]
    find_note(data, "left out", "'empty': it is empty")
    find_note(data, "left out", "'same': it has one value")
    find_note(data, "left out", "'blurb': it is free text")
    find_note(data, "left out", "'url': nearly every row")


def test_kinds_can_be_chosen(load_csv):
    items = 'item_id,title,tags,path,note\n1,The Tea of Tea Time,"x, y,x",a|b,n\n2,Go,z,c,m\n'
    kinds = {"Title": "words", "tags": "several", "path": "category", "note": "ignore"}
    data = load_csv("user_id,item_id\na,1\n", items=items, item_kinds=kinds)
    assert data.items.loc["1"].to_dict() == {
        "name": "The Tea of Tea Time",
        "tags": "x|y",
        "path": "a/b",
        "title": "tea|time",
    }
    with pytest.raises(WhyRecError, match="'note', row 2: 'n' is not a number"):
        load_csv("user_id,item_id\na,1\n", items=items, item_kinds={"note": "number"})
    with pytest.raises(
        WhyRecError, match=r"items\.csv: Unknown column 'tag'\. Did you mean 'tags'"
    ):
        load_csv("user_id,item_id\na,1\n", items=items, item_kinds={"tag": "words"})


def test_reserved_names_are_changed(load_csv, find_note):
    items = "item_id,id,history,name,title\n1,a,b,c,d\n2,e,f,g,h\n"
    data = load_csv("user_id,item_id\na,1\n", items=items, item_name="title")
    assert data.get_fields("item") == ["id_attribute", "history_attribute", "name_attribute"]
    assert data.items["name"].tolist() == ["d", "h"]
    find_note(data, "changed", "'history_attribute'")


def test_names_with_markup_are_unchanged(load_csv):
    names = ["M*A*S*H", "<b>x</b>", "![](http://x)", "=1+1", "NA"] * 10
    assert load_csv(LOG, items=create_item_csv(name=names)).items["name"].tolist() == names


def test_na_is_missing_except_among_codes(load_csv):
    data = load_csv(LOG, items=create_item_csv(region=["NA", "EU"] * 25, colour=["NA", "red"] * 25))
    assert data.items.loc["0"].fillna("∅").tolist() == ["NA", "∅"]


def test_a_code_is_not_binned(load_csv, find_note):
    data = load_csv(LOG, items=create_item_csv(supplier_id=[100 + n // 2 for n in ITEMS]))
    assert data.items["supplier_id"].tolist()[:3] == ["100", "100", "101"]
    find_note(data, "warning", "seems to be a code")


def test_a_leaking_attribute_is_dropped_unless_overridden(load_csv, find_note):
    items = create_item_csv(units_sold=[3 * (1 + n * 7 % 10) for n in ITEMS], price=ITEMS)
    data = load_csv(LOG, items=items)
    assert data.get_fields("item") == ["price"]
    find_note(data, "warning", "'units_sold' restates the target")
    overridden = load_csv(LOG, items=items, item_kinds={"units_sold": "number"})
    assert overridden.get_fields("item") == ["units_sold", "price"]
    find_note(overridden, "warning", "'units_sold' restates the target")


def test_an_update_reuses_the_original_encoding(load_csv, write_files, find_note):
    original = load_csv(
        LOG, items=create_item_csv(title="old", price=ITEMS, tags=["a|b", "c"] * 25)
    )
    stored = Description.from_json(json.loads(json.dumps(original.description.to_json())))
    original = Dataset(stored, original.users, original.items, original.interactions)
    text = "Item ID;Title;Price;extra\nnew;Kettle;12,5;x\n3.0;Mug;999;y\n"
    data = update_feature_table(
        original, "item", write_files({"new.csv": text}, "update") / "new.csv"
    )
    assert data.items.index.tolist() == [*original.items.index, "new"]
    assert data.items.loc["new"].fillna("∅").tolist() == ["Kettle", "10-19", "∅"]
    assert data.items.loc["3"].tolist() == ["Mug", "40 or more", "c"]
    assert data.items.drop(["3", "new"]).equals(original.items.drop("3"))
    assert data.interactions is original.interactions
    find_note(data, "left out", "'extra'")
    find_note(data, "warning", "lacks 'tags'")
    assert (
        update_feature_table(original, "item", original.items).fingerprint == original.fingerprint
    )
    with pytest.raises(WhyRecError, match="none of the item columns: 'price', 'tags'"):
        update_feature_table(original, "item", pd.DataFrame({"item_id": [1], "colour": ["red"]}))
