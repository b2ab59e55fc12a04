"""Format variants of a file give the same dataset as the reference file."""

import io
import zipfile

import pandas as pd
import pytest

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.tables import read_table
from whyrec.ingest.loading import load_dataset

LOG = "user_id,item_id,rating\n007,a,3.5\n1e5,a,5\nNA,b,0.5\n007,c,4\n"
ITEMS = "item_id,title,maker,weight\na,Crème brûlée,Müller,1.5\nb,Señor,,2\nc,Tea,Acme,\n"


def create_workbook(*texts, names=("Sheet1",), startrow=0):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, text in zip(names, texts, strict=True):
            parse_frame(text).to_excel(writer, sheet_name=name, index=False, startrow=startrow)
    return buffer.getvalue()


def parse_frame(text):
    ids = {"user_id": "str"}
    return pd.read_csv(io.StringIO(text), dtype=ids, keep_default_na=False, na_values=[""])


def replace_missing(word):
    return lambda text: text.replace(",,", f",{word},").replace(",\n", f",{word}\n")


def assert_equals_reference(data):
    assert data.interactions.to_numpy().tolist() == [
        ["007", "a", 3.5],
        ["1e5", "a", 5.0],
        ["NA", "b", 0.5],
        ["007", "c", 4.0],
    ]
    assert data.users.index.tolist() == ["007", "1e5", "NA"]
    assert data.items.fillna("∅").to_dict("index") == {
        "a": {"name": "Crème brûlée", "maker": "Müller", "weight": "1.5"},
        "b": {"name": "Señor", "maker": "∅", "weight": "2"},
        "c": {"name": "Tea", "maker": "Acme", "weight": "∅"},
    }


VARIANTS = {
    "clean.csv": lambda text: text,
    "semicolons.csv": lambda text: text.replace(",", ";"),
    "tabs.tsv": lambda text: text.replace(",", "\t"),
    "decimal-commas.csv": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted-decimal-commas.csv": lambda text: parse_frame(text).to_csv(index=False, decimal=","),
    "bom.csv": lambda text: text.encode("utf-8-sig"),
    "utf-16.txt": lambda text: text.replace(",", "\t").encode("utf-16"),
    "crlf.csv": lambda text: text.replace("\n", "\r\n"),
    "cr.csv": lambda text: text.replace("\n", "\r"),
    "no-last-newline.csv": str.rstrip,
    "title.csv": lambda text: "Shop export\nExported:,2024-01-31\n\n" + text,
    "padded-title.csv": lambda text: "Shop export,,\n,,\n" + text,
    "sep-line.csv": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty-rows.csv": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "repeated-header.csv": lambda text: text + text.splitlines()[0],
    "trailing-separator.csv": lambda text: text.replace("\n", ",\n"),
    "short-rows.csv": lambda text: text.replace(",\n", "\n"),
    "camel-case.csv": lambda text: text.replace("user_id", "UserID").replace("item_id", "ItemID"),
    "spaced-names.csv": lambda text: text.replace("user_id", "User Id").replace("_id", " Id"),
    "spaces.csv": lambda text: text.replace(",", " , "),
    "null.csv": replace_missing("NULL"),
    "question-mark.csv": replace_missing("?"),
    "excel.xlsx": create_workbook,
    "excel-lower-down.xlsx": lambda text: create_workbook(text, startrow=3),
    "typed.parquet": lambda text: parse_frame(text).to_parquet(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_equals_the_reference(write_files, variant):
    suffix, convert = variant.rpartition(".")[2], VARIANTS[variant]
    directory = write_files(
        {f"interactions.{suffix}": convert(LOG), f"items.{suffix}": convert(ITEMS)}
    )
    assert_equals_reference(load_dataset(directory))


def test_one_workbook_holds_all_tables(write_files):
    directory = write_files(
        {"shop.xlsx": create_workbook(ITEMS, LOG, names=("Products", "Ratings"))}
    )
    assert_equals_reference(load_dataset(directory / "shop.xlsx"))
    first = read_table(directory / "shop.xlsx")
    assert [(note.table, note.rows) for note in first.notes] == [("shop.xlsx: Ratings", 4)]


def test_a_zip_is_read_in_place_whatever_its_members_are_called(tmp_path):
    path = tmp_path / "deep" / "My Shop.zip"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("../interactions.csv", LOG)
        archive.writestr("export/Items.CSV", ITEMS)
        archive.writestr("__MACOSX/export/._items.csv", b"\0\5")
    data = load_dataset(path)
    assert_equals_reference(data)
    assert data.name == "my-shop"
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_an_accent_far_down_a_file_decides_its_encoding():
    text = "item_id,title\n" + "1,plain\n" * 40_000 + "2,Café\n"
    assert read_table("items.csv", text.encode("latin-1")).cells["title"].iloc[-1] == "Café"


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("latin-1", ["Pâté", "Crème fraîche", "Thé vert"]),
        ("cp1252", ["München", "Köln", "Düsseldorf"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp932", ["緑茶", "お菓子"]),
    ],
)
def test_a_detected_encoding_is_reported_with_a_sample(encoding, titles):
    text = "item_id,title\n" + "".join(f"{n},{title}\n" for n, title in enumerate(titles))
    table = read_table("items.csv", text.encode(encoding))
    assert table.cells["title"].tolist() == titles
    assert f"0,{titles[0]}" in table.notes[0].message


def test_other_encodings_can_be_named(write_files):
    directory = write_files({"log.csv": "user_id,item_id\nИван,Книга\n".encode("cp1251")})
    data = load_dataset(directory, columns=Columns(encoding="cp1251"))
    assert data.interactions.to_numpy().tolist() == [["Иван", "Книга"]]
    with pytest.raises(WhyRecError, match="unknown encoding: klingon"):
        load_dataset(directory, columns=Columns(encoding="klingon"))
    with pytest.raises(WhyRecError, match=r"log\.csv cannot be read: 'utf-8'.*`encoding`"):
        load_dataset(directory, columns=Columns(encoding="utf-8"))


def test_rows_keep_their_numbers_in_the_file():
    table = read_table("a.csv", b"Title\n\nuser_id,item_id\n1,2\n\n3,4\n")
    assert table.cells.index.tolist() == [4, 6]
    assert [(note.message, note.rows) for note in table.notes] == [
        ("Empty rows.", 2),
        ("Lines above the header.", 1),
    ]


@pytest.mark.parametrize("tags", ["a|b|c|d|e", "a;b;c;d"])
def test_list_separators_are_not_detected_as_the_delimiter(tags):
    text = "item_id,tags\n" + "".join(f"{row},{tags}\n" for row in range(60))
    assert read_table("a.csv", text.encode()).cells["tags"].tolist() == [tags] * 60


def test_a_saved_index_needs_no_name():
    table = read_table("a.csv", b",size\n1,S\n2,L\n")
    assert table.cells.to_dict("list") == {"column 1": ["1", "2"], "size": ["S", "L"]}


def test_a_file_without_a_header_loses_no_row():
    table = read_table("a.csv", b"1,2,5\n3,4,1\n")
    assert table.cells.to_dict("list") == {
        "column 1": ["1", "3"],
        "column 2": ["2", "4"],
        "column 3": ["5", "1"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"user_id,item_id\n", "a.csv has no row"),
        ("a.csv", b"user_id,item_id\n1,2\n1,3,x\n2,2\n", "a.csv, row 3: 'x' lies beyond"),
        ("a.csv", b"user_id,item_id\n" + b"1,2\n" * 99 + b"1,3,x\n", "a.csv, row 101: 'x'"),
        ("a.csv", b'user_id,item_id\n1,"2\n1,3\n2,2\n', "a.csv, row 2: a quote .* never closed"),
        ("a.csv", b'user_id,item_id\n"1,2\n1,3\n2,2\n', "a.csv, row 2: a quote .* never closed"),
        ("a.csv", b"\x89PNG\0\0\0\1\xff", "a.csv"),
        ("a.xlsx", b"not a workbook", "a.xlsx cannot be read"),
        ("a.parquet", b"not parquet", "a.parquet cannot be read"),
        ("a.zip", b"not a zip", "a.zip cannot be read"),
        ("a.pdf", b"%PDF", "a.pdf holds no table"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_invalid_files_raise_a_one_line_error(write_files, name, content, message):
    with pytest.raises(WhyRecError, match=message) as raised:
        load_dataset(write_files({name: content}) / name)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_FILE_BYTES", r"shop\.zip is too large: it has \d+ bytes;"),
        ("MAX_UNPACKED_BYTES", "bytes when unpacked; the limit is 1"),
        ("MAX_ROWS", "4 rows; the limit is 1"),
        ("MAX_COLUMNS", "3 columns; the limit is 1"),
        ("MAX_VALUES_PER_ID", "the id 'a' has 2 attribute values"),
    ],
)
def test_limits_are_enforced(tmp_path, monkeypatch, limit, message):
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr("interactions.csv", LOG)
        archive.writestr("items.csv", ITEMS)
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(WhyRecError, match=message):
        load_dataset(tmp_path / "shop.zip")
