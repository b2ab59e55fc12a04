"""Inputs in `cases/` that a naive reader misreads, each in several equivalent formats."""

import csv
import io
import uuid
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.ingest.helpers import create_files
from whyrec.errors import WhyRecError
from whyrec.ingest.columns import Columns
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.formats.tables import read_table
from whyrec.ingest.loading import from_frames, load_dataset

CASES = Path(__file__).parent / "cases"
TEXT_CASES = {
    "known-layout-lookalike": {},
    "item-sheet-joined-to-users": {},
    "wide-matrix": {},
    "wide-matrix-titled": {},
    "na-region-code": {},
    "cp1252-few-accents": {},
    "mixed-encodings": {"encoding": "cp1252"},
    "per-order-customer-id": {"user": "customer_unique_id"},
    "shop-line-item-export": {"item": "Lineitem name"},
    "two-time-columns": {},
    "impression-log": {"item": "impressions"},
    "purchase-counts": {},
    "tsv-stray-quote": {},
    "backslash-null": {},
}


def read_case_files(name):
    return {path.name: path.read_bytes() for path in sorted((CASES / name).iterdir())}


def load_case(name, **options):
    return load_dataset(CASES / name, columns=Columns(**TEXT_CASES.get(name, {}) | options))


def get_sizes(data):
    return len(data.users), len(data.items), len(data.interactions)


def get_values(data, column):
    return data.interactions.set_index(["user_id", "item_id"])[column]


def change_separator(content):
    """Use semicolons, or commas for tabs. Commas inside quotes are followed by a space."""
    if b"::" in content or b"\t" in content:
        return content.replace(b"::", b";").replace(b"\t", b",")
    return content.replace(b", ", b"\0").replace(b",", b";").replace(b"\0", b", ")


def change_header_case(convert):
    def convert_file(content):
        header, newline, body = content.partition(b"\n")
        return content if b"::" in header else convert(header) + newline + body

    return convert_file


def get_case_insensitive_tables(data):
    tables = (data.users.reset_index(), data.items.reset_index(), data.interactions)
    return [table.to_csv(index=False).lower() for table in tables], data.description.protocol


@pytest.mark.parametrize("name", TEXT_CASES)
def test_separator_line_end_and_letter_case_do_not_matter(name, load_files):
    expected, files = get_case_insensitive_tables(load_case(name)), read_case_files(name)
    for convert_header, line_end in ((bytes.upper, b"\r\n"), (bytes.lower, b"\r")):
        converted = {
            file_name: change_header_case(convert_header)(content).replace(b"\n", line_end)
            for file_name, content in files.items()
        }
        if line_end == b"\r\n":
            converted = {key: change_separator(content) for key, content in converted.items()}
        assert get_case_insensitive_tables(load_files(converted, **TEXT_CASES[name])) == expected


def test_a_published_layout_is_recognised_by_its_contents(load_files):
    data = load_case("known-layout-lookalike")
    assert (data.name, data.description.protocol.liked) == ("known-layout-lookalike", 7)
    assert data.items.at["0001111", "name"] == "Café des Écluses (1967)"
    files = {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,5,9,100\n1,6,2,200\n",
        "movies.csv": "movieId,title,genres\n5,Sea,War\n6,Fog,Drama\n",
    }
    assert load_files(files).description.protocol.liked == 7


def test_a_table_with_numeric_ids_joins_the_side_that_it_is_named_after(load_files):
    files = read_case_files("item-sheet-joined-to-users")
    renamed = files | {"game_info.dat": files["game_info.dat"].replace(b"game_ids", b"ref")}
    for data in (load_files(files), load_files(renamed)):
        assert (data.get_fields("user"), data.get_fields("item")) == ([], ["genre", "platform"])
        assert (data.description.protocol.liked, len(data.interactions)) == (7, 100)


def test_an_unused_column_of_small_numbers_is_reported(load_files, find_note):
    files = read_case_files("item-sheet-joined-to-users")
    files["game_ratings.dat"] = files["game_ratings.dat"].replace(b"Feedback", b"Verdict")
    find_note(load_files(files), "warning", "'Verdict' is not used")


def test_rating_matrices():
    data = load_case("wide-matrix")
    assert get_sizes(data) == (12, 8, 48) and get_values(data, "rating")["u1", "Movie1"] == 4
    assert set(data.items.index) == {f"Movie{number}" for number in range(1, 9)}
    titled = load_case("wide-matrix-titled")
    assert get_sizes(titled) == (12, 8, 48)
    assert get_values(titled, "rating")["User 1", "Slate Harbour"] == 4


def test_a_matrix_may_have_attribute_columns_but_no_invalid_cell(load_files):
    text = "user,city,tea,jam,figs,tier\na,Oslo,5,,1,A\nb,Rome,,2,2,B\nc,Oslo,3,4,,A\n"
    data = load_files({"a.csv": text}, sides={"city": "user", "tier": "user"})
    assert (list(data.items.index), len(data.interactions)) == (["tea", "figs", "jam"], 6)
    assert data.users.loc["b"].tolist() == ["Rome", "B"]
    with pytest.raises(WhyRecError, match="row 4: 'about 3' is not a number"):
        load_files({"a.csv": text.replace(",3,", ",about 3,")})


def test_a_matrix_of_unknown_orientation_requires_a_role(load_files):
    files = {"a.csv": ",Ann,Bo,Cy\ntea,5,,1\njam,,2,2\nfigs,3,4,\n"}
    with pytest.raises(WhyRecError, match=r"rating matrix.*`roles`.*'items-by-users'"):
        load_files(files)
    ratings = get_values(load_files(files, roles={"a": "items-by-users"}), "rating")
    assert (len(ratings), ratings["Bo", "figs"]) == (6, 4)
    assert DatasetDraft("x", create_files(files)).assign_roles().roles == {"a.csv": None}


@pytest.mark.parametrize("fill_value", [None, 0])
def test_a_pivoted_frame_equals_its_long_form(fill_value):
    rows = load_case("wide-matrix").interactions
    matrix = rows.pivot_table("rating", "user_id", "item_id", fill_value=fill_value)
    actual = get_values(from_frames(matrix), "rating").sort_index()
    assert actual.equals(rows.set_index(["user_id", "item_id"])["rating"].sort_index())


def test_baskets_of_numeric_ids_are_not_a_matrix(load_files):
    text = "user,Item 1,Item 2,Item 3\na,1,2,3\nb,2,4,\nc,5,,\n"
    assert list(load_files({"a.csv": text}).items.index) == list("12345")


def test_na_among_regions_is_a_value():
    territories = load_case("na-region-code").users["territory"]
    assert territories[["u1", "u5", "u9"]].tolist() == ["NA"] * 3


def test_lightly_accented_western_files():
    data = load_case("cp1252-few-accents")
    assert "Müsli" in data.items.index and data.users.at["C1", "Reward"] == "£10 voucher"


@pytest.mark.parametrize("options", [{}, {"encoding": "cp1252"}])
def test_an_encoding_option_does_not_apply_to_unicode_files(options):
    data = load_dataset(CASES / "mixed-encodings", columns=Columns(**options))
    assert (data.users.at["u1", "city"], data.items.at["p1", "name"]) == ("Zürich", "Crêpes")


def test_each_file_can_have_its_own_encoding(load_files):
    files = {
        "interactions.csv": "user_id,item_id\nZoë,p1\n".encode("utf-16"),
        "users.csv": "user_id,name\nZoë,Zoë Ng\n".encode("cp850"),
        "items.csv": "item_id,name\np1,Чай\n".encode("cp1251"),
    }
    data = load_files(files, encoding="cp850", encodings={"items": "cp1251"})
    assert (data.users.at["Zoë", "name"], data.items.at["p1", "name"]) == ("Zoë Ng", "Чай")


def test_an_id_column_is_found_through_a_chain_of_lookups(find_note):
    data = load_case("per-order-customer-id")
    assert (len(data.users), len(data.interactions)) == (8, 46)
    assert (data.get_fields("user"), data.items.at["p1", "name"]) == (["region"], "Green tea")
    default = load_dataset(CASES / "per-order-customer-id")
    find_note(default, "warning", "'customer_unique_id' seems to identify the user")
    draft = DatasetDraft("x", create_files(read_case_files("per-order-customer-id")))
    draft.set_options(user="customer_unique_id")
    assert draft.build_dataset().fingerprint == data.fingerprint


def test_a_line_item_export(load_files):
    data = load_case("shop-line-item-export")
    assert get_sizes(data) == (8, 8, 35) and "customer1@example.com" in data.users.index
    assert load_dataset(CASES / "shop-line-item-export").fingerprint == data.fingerprint
    content = read_case_files("shop-line-item-export")["orders_export.csv"]
    with pytest.raises(WhyRecError, match=r"`item`: 'Name'.*'Refunded Amount'"):
        load_files({"a.csv": content.replace(b"Lineitem name", b"Thing")})


def test_an_order_status_applies_to_all_lines_of_the_order(load_files):
    content = read_case_files("shop-line-item-export")["orders_export.csv"]
    content = content.replace(b",paid,", b",refunded,", 1)
    rows = [row for row in csv.DictReader(io.StringIO(content.decode())) if row["Name"] != "#2001"]
    data = load_files({"a.csv": content}, events=["paid"])
    assert set(get_values(data, "timestamp").index) == {
        (row["Email"], row["Lineitem name"]) for row in rows
    }


def test_a_parsable_time_column_is_preferred():
    timestamps = load_case("two-time-columns").interactions["timestamp"]
    assert (len(timestamps), timestamps.min()) == (48, 1699920000)


def test_an_impression_log(load_files, find_note):
    data = load_case("impression-log")
    labels = get_values(data, "label")
    assert set(data.items.index) == {f"N{number}" for number in range(1, 11)}
    assert (len(labels), labels.sum(), labels["U1", "N1"], labels["U1", "N2"]) == (61, 23, 1, 0)
    assert load_dataset(CASES / "impression-log").fingerprint == data.fingerprint
    unlabelled = {"a.csv": "user,seen\na,N1 N2 N3\nb,N2 N4 N5\n"}
    find_note(load_files(unlabelled, item="seen"), "warning", "look like lists")
    assert len(load_files(unlabelled, item="seen", roles={"a": "baskets"}).interactions) == 6


def test_a_count_column_is_the_quantity():
    assert len(load_case("purchase-counts").interactions) == 40
    ratings = get_values(load_case("purchase-counts", frequency_as_rating=True), "rating")
    assert ratings["u1"].tolist() == [1, 2, 3, 4] and ratings["u2", "p2"] == 5


def test_a_count_per_user_is_not_the_quantity():
    rows = load_case("wide-matrix").interactions.drop(columns="rating")
    rows["Order count"] = rows["user_id"].str.slice(1).astype(int) % 4
    data = from_frames(rows)
    assert (len(data.interactions), data.get_fields("user")) == (48, ["Order count"])


def test_a_hidden_sheet_is_ignored_unless_it_has_a_role(find_note):
    data = load_case("hidden-sheet")
    assert data.items.loc["p1"].tolist() == ["Green tea", "tea"]
    assert find_note(data, "left out", "hidden").table == "shop.xlsx: Products (2)"
    roles = {"Products (2)": "items", "Products": "ignore"}
    assert load_case("hidden-sheet", roles=roles).items.at["p1", "name"] == "Old green tea"


def test_ids_rounded_by_a_spreadsheet_are_reported(find_note):
    message = find_note(load_case("rounded-workbook-ids"), "warning", "rounded").message
    assert "'user_id'" in message and "as text" in message
    exact = from_frames(pd.DataFrame({"user_id": range(10**15, 10**15 + 20), "item_id": "a"}))
    assert not any("rounded" in note.message for note in exact.description.notes)


def test_unbalanced_quotes_are_text_but_multiline_cells_are_kept():
    data = load_case("tsv-stray-quote")
    assert (len(data.users), len(data.interactions)) == (12, 48)
    stray = read_table("a.csv", b'id,size,note\n1,S,"open\n2,"M, L",ok\n3,S,12"\n')
    assert stray.cells.to_numpy().tolist() == [
        ["1", "S", '"open'],
        ["2", "M, L", "ok"],
        ["3", "S", '12"'],
    ]
    multiline = read_table("a.csv", b'id,size,note\n1,S,"two\nlines, here"\n2,M,ok\n3,L,ok\n')
    assert multiline.cells["note"].tolist() == ["two\nlines, here", "ok", "ok"]


def test_backslash_escapes_keep_null_markers_and_other_backslashes():
    items = load_case("backslash-null").items
    assert items["brand"][["p3", "p6"]].isna().all()
    assert items.at["p1", "name"] == 'Pie tin 9", round'
    content = b"id,name\n" + b'1,"tea"\n' * 100 + b'2,"9\\", C:\\tins"\n3,"a \\"b\\" c"\n'
    assert read_table("a.csv", content).cells["name"].tolist()[-2:] == ['9", C:\\tins', 'a "b" c']


def test_binary_ids():
    data = load_case("parquet-binary-ids")
    assert data.interactions.iloc[0, :2].tolist() == ["u1", "p1"]
    key = uuid.UUID(int=2**127 + 1)
    assert (
        from_frames(pd.DataFrame({"user": [key.bytes], "item": [b"a"]})).users.index[0] == key.hex
    )


def test_an_empty_zip_is_an_error(tmp_path):
    zipfile.ZipFile(tmp_path / "shop.zip", "w").close()
    with pytest.raises(WhyRecError, match=r"shop\.zip is empty"):
        load_dataset(tmp_path / "shop.zip")


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n"])
def test_an_empty_file_does_not_replace_an_earlier_one(content):
    draft = DatasetDraft("x", create_files(read_case_files("purchase-counts")))
    with pytest.raises(WhyRecError, match=r"new purchases\.csv is empty, so the earlier one"):
        draft.add_files(create_files({"purchases.csv": content, "users.csv": "user_id\nu1\n"}))
    assert (len(draft.files), len(draft.build_dataset().interactions)) == (2, 40)
