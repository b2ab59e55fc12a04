"""The demo, synthetic rows in each published layout, and the real published files."""

import zipfile

import pandas as pd
import pytest

from tests.ingest.helpers import create_files
from whyrec.data.dataset import Protocol
from whyrec.ingest.columns import Columns
from whyrec.ingest.loading import load_dataset
from whyrec.ingest.sources.registry import read_known_layout
from whyrec.ingest.updating import update_feature_table


def get_row(table, entity_id):
    return table.loc[entity_id].dropna().to_dict()


@pytest.fixture(scope="module")
def groceries():
    return load_dataset("groceries")


def test_the_demo_is_what_the_shipped_runs_were_trained_on(groceries):
    assert groceries.fingerprint == "80523c3ce9e0f558"
    sizes = len(groceries.users), len(groceries.items), len(groceries.interactions)
    assert sizes == (801, 2279, 237_913)
    assert len(groceries.get_fields("user")) == 7
    assert groceries.get_fields("item") == ["department", "category", "brand", "price"]
    assert groceries.items["name"].is_unique
    assert not groceries.items["name"].str.isupper().any()


def test_the_demo_accepts_new_items(groceries):
    new = pd.DataFrame({"item_id": ["n1", "n2"], "name": ["Kale", "Figs"], "price": [2.5, "$3–5"]})
    items = update_feature_table(groceries, "item", new).items
    assert get_row(items, "n1") == {"name": "Kale", "price": "$2–3"}
    assert get_row(items, "n2") == {"name": "Figs", "price": "$3–5"}
    for side in ("user", "item"):
        same = update_feature_table(groceries, side, groceries.get_table(side))
        assert same.fingerprint == groceries.fingerprint


def test_movielens_1m_layout(write_files):
    files = {
        "ratings.dat": "1::10::5::100\n2::10::3::200\n",
        "users.dat": "1::F::25::12::94110\n2::M::1::0::T8H1N\n",
        "movies.dat": '10::"Été": 2001 (1987)::Comedy|Drama\n'.encode("latin-1"),
    }
    data = load_dataset(write_files(files))
    assert data.name == "ml-1m"
    assert list(get_row(data.users, "1").values()) == ["female", "25-34", "programmer", "Pacific"]
    assert get_row(data.users, "2") == {"gender": "male", "age": "under 18", "occupation": "other"}
    assert list(get_row(data.items, "10").values()) == [
        '"Été": 2001 (1987)',
        "Comedy|Drama",
        "1980s",
    ]
    assert data.description.protocol == Protocol(
        liked=4, min_positives=10, min_ratings=5, split_by_time=False
    )
    new_user = pd.DataFrame({"user_id": [3], "age": [47], "occupation": ["farmer"]})
    assert get_row(update_feature_table(data, "user", new_user).users, "3")["age"] == "45-49"
    options = Columns(user_kinds={"region": "ignore"}, min_ratings=0)
    narrower = load_dataset(write_files(files), columns=options)
    assert narrower.get_fields("user") == ["gender", "age", "occupation"]
    assert narrower.description.protocol.min_ratings == 0


def test_movielens_csv_layout(write_files):
    files = {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,5,4.5,100\n1,6,0.5,200\n",
        "movies.csv": 'movieId,title,genres\n5,"Sea, The (2014)",War\n6,Fog,(no genres listed)\n',
        "tags.csv": "userId,movieId,tag,timestamp\n1,5,wet,100\n",
    }
    data = load_dataset(write_files(files, "ml-25m"))
    assert (data.name, data.get_fields("user")) == ("ml-25m", [])
    assert data.interactions["rating"].tolist() == [4.5, 0.5]
    assert get_row(data.items, "5") == {
        "name": "Sea, The (2014)",
        "genres": "War",
        "decade": "2010s",
    }
    assert get_row(data.items, "6") == {"name": "Fog"}


BOOKS = "ISBN,Book-Title,Book-Author,Year-Of-Publication,Publisher"
ORIGINAL = {
    "BX-Book-Ratings.csv": '"User-ID";"ISBN";"Book-Rating"\r\n"1";"01X";"0"\r\n"2";"01X";"7"\r\n'
    '"2";"02X";"10"\r\n',
    "BX-Users.csv": '"User-ID";"Location";"Age"\r\n"1";"a,\r\nb, españa";NULL\r\n'
    '"2";"c, d, n/a";"30"\r\n'.encode("latin-1"),
    "BX-Books.csv": '"' + BOOKS.replace(",", '";"') + '"\r\n'
    '"01X";"The \\"Owl\\"; Again";"Ann Lee";"1999";"P &amp; Q"\r\n',
}
KAGGLE = {
    "Ratings.csv": "User-ID,ISBN,Book-Rating\n1,01X,0\n2,01X,7\n2,02X,10\n",
    "Users.csv": 'User-ID,Location,Age\n1,"a, b, españa",244.0\n2,"c, d, n/a",30.0\n',
    "Books.csv": BOOKS + '\n01X,"The ""Owl""; Again\\"";Ann Lee""",1999,P &amp; Q,\n',
}


@pytest.mark.parametrize("files", [ORIGINAL, KAGGLE], ids=["original", "kaggle"])
def test_book_crossing_layouts(write_files, files):
    data = load_dataset(write_files(files))
    assert data.name == "book-crossing"
    assert data.interactions["rating"].fillna(-1).tolist() == [-1, 4, 5]
    assert (get_row(data.users, "1"), get_row(data.users, "2")) == (
        {"country": "españa"},
        {"age": "25-34"},
    )
    assert get_row(data.items, "01X") == {
        "name": 'The "Owl"; Again',
        "author": "Ann Lee",
        "publisher": "P & Q",
        "period": "1996-2000",
        "title_words": "owl|again",
    }


def test_kaggles_mangled_quotes_are_repaired(write_files):
    books = BOOKS + '\n02X,"A \\Tale\\"" Retold""",Bo,1990,P\n'
    data = load_dataset(write_files(KAGGLE | {"Books.csv": books}))
    assert data.items.loc["02X", "name"] == 'A "Tale" Retold'


def test_taobao_layout(write_files):
    files = {
        "raw_sample.csv": "user,time_stamp,adgroup_id,pid,nonclk,clk\n"
        "1,10,5,p,0,1\n1,20,5,p,1,0\n2,30,6,p,1,0\n",
        "ad_feature.csv": "adgroup_id,cate_id,campaign_id,customer,brand,price\n"
        "5,1,2,3,NULL,59.5\n6,1,2,3,4,99999999.0\n",
        "user_profile.csv": "userid,cms_segid,cms_group_id,final_gender_code,age_level,"
        "pvalue_level,shopping_level,occupation,new_user_class_level \n1,0,3,2,4,,3,1,2\n",
    }
    data = load_dataset(write_files(files))
    assert data.interactions.to_numpy().tolist() == [["1", "5", 1, 20, 10], ["2", "6", 0, 30, 30]]
    assert get_row(data.users, "1")["city"] == "city tier 2"
    assert get_row(data.users, "1")["gender"] == "female"
    assert get_row(data.users, "2") == {}
    assert data.items.loc["5"].fillna("∅").tolist()[-2:] == ["∅", "50 to under 100 yuan"]
    assert "price" not in get_row(data.items, "6")
    assert data.description.protocol.sample_negatives


@pytest.mark.parametrize(
    ("source", "name", "users", "interactions", "item_fields"),
    [
        ("ml-100k.zip", "ml-100k", 943, 100_000, "genres decade"),
        ("ml-1m.zip", "ml-1m", 6040, 1_000_209, "genres decade"),
        ("taobao-sample", "taobao", 24, 86, "category campaign advertiser brand price"),
        (
            "book-crossing.zip",
            "book-crossing",
            278_858,
            1_149_777,
            "author publisher period title_words",
        ),
        (
            "book-crossing-core.zip",
            "book-crossing-core",
            4873,
            525_417,
            "author publisher period title_words",
        ),
    ],
)
def test_the_real_files(public_data, source, name, users, interactions, item_fields):
    data = load_dataset(public_data / source)
    assert (data.name, len(data.users), len(data.interactions)) == (name, users, interactions)
    assert data.get_fields("item") == item_fields.split()
    if name == "book-crossing":
        assert data.interactions["rating"].count() == 433_668


def test_real_pieces_of_kaggles_book_crossing(public_data):
    with zipfile.ZipFile(public_data / "book-crossing-raw-pieces.zip") as archive:
        names = [name for name in archive.namelist() if "kaggle/" in name and ".csv" in name]
        contents = {name: archive.read(name) for name in names}
    tables = read_known_layout(create_files(contents | {"Ratings.csv": KAGGLE["Ratings.csv"]}))
    [books] = tables.feature_tables["item"]
    assert books.cells["period"].str.fullmatch(r"\d{4}|").all()
    assert not books.cells["name"].str.contains('\\"', regex=False).any()


def test_movielens_10m_layout(write_files):
    files = {
        "ratings.dat": "1::10::4.5::100\n2::10::0.5::200\n",
        "movies.dat": "10::Été (1987)::Comedy|Drama\n",
    }
    data = load_dataset(write_files(files))
    assert (data.name, data.interactions["rating"].tolist()) == ("ml-10m", [4.5, 0.5])
    assert list(get_row(data.items, "10").values()) == ["Été (1987)", "Comedy|Drama", "1980s"]


def test_book_crossings_short_headings_and_garbled_titles(write_files):
    files = {
        "Ratings.csv": "User-ID;ISBN;Rating\n1;01X;0\n2;01X;7\n2;02X;10\n",
        "Users.csv": "User-ID;Age\n1;\n2;30\n",
        "Books.csv": "ISBN;Title;Author;Year;Publisher\n01X;Der KÃ?Â¶nig;A;1999;P\n"
        "02X;CafÃ©;B;1990;P\n03X;BlÃ\x83?Ã\x82Â¼te;B;1990;P\n04X;SÃO PAULO;B;1990;P\n",
    }
    data = load_dataset(write_files(files))
    assert data.interactions["rating"].fillna(-1).tolist() == [-1, 4, 5]
    assert data.items["name"].tolist() == ["Der König", "Café", "Blüte", "SÃO PAULO"]
    assert get_row(data.users, "2") == {"age": "25-34"}
