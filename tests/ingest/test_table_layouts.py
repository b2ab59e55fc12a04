"""Table layouts of shop exports and research datasets."""

import gzip
import io
import json
import os
import random
import sys
import tomllib

import openpyxl
import pandas as pd
import pytest

from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.columns import Columns
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.formats.files import File
from whyrec.ingest.loading import from_frames, load_dataset
from whyrec.ingest.updating import update_feature_table
from whyrec.locations import get_app_root

PAIRS = [(f"u{u}", f"p{i}") for u in range(12) for i in range(u % 2, 8, 2)]
LOG = "user_id,item_id\n" + "".join(f"{user},{item}\n" for user, item in PAIRS)
ITEMS = "item_id,aisle\n" + "".join(f"p{i},{'tea' if i % 2 else 'jam'}\n" for i in range(8))


def get_pairs(data):
    return list(zip(data.interactions["user_id"], data.interactions["item_id"], strict=True))


def generate_orders(seed):
    """Shuffled order lines, in which some customers change tier and some prices change."""
    rng, rows, tiers = random.Random(seed), [], {}
    for user in range(40):
        city, tier = f"city {rng.randrange(5)}", rng.choice(["Basic", "Silver"])
        for day in sorted(rng.sample(range(360), rng.randint(1, 6))):
            tiers[f"u{user}"] = tier = "Gold" if rng.random() < 0.05 else tier
            date = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
            order = {"Bestellung": f"o{user}-{day}", "Datum": date, "Monat": date.month_name()}
            order |= {"Versand": rng.choice(["van", "post", "shop"]), "Kunde": f"u{user}"}
            for item in rng.sample(range(25), rng.randint(1, 12)):
                price = 2 + item % 5 + (day > 200 and item < 8)
                attributes = {
                    "Ort": city,
                    "Stufe": tier,
                    "Artikel": f"p{item}",
                    "Regal": "abc"[item % 3],
                }
                rows.append(order | attributes | {"Preis": price, "Rabatt": rng.randrange(3)})
    rng.shuffle(rows)
    return pd.DataFrame(rows), tiers


@pytest.mark.parametrize("seed", range(4))
def test_columns_are_assigned_by_dependence_regardless_of_name(seed):
    table, latest_tiers = generate_orders(seed)
    data = from_frames(table)
    assert (data.get_fields("user"), data.get_fields("item")) == (
        ["Ort", "Stufe"],
        ["Regal", "Preis"],
    )
    assert data.users["Stufe"].to_dict() == latest_tiers
    assert "timestamp" in data.interactions


def test_a_blank_cell_does_not_erase_the_latest_value():
    table = pd.DataFrame(PAIRS, columns=["user_id", "item_id"])
    table["tier"] = [f"tier {n // 4 % 3}" if n % 4 < 3 else None for n in range(48)]
    assert from_frames(table).users["tier"].tolist() == ["tier 0", "tier 1", "tier 2"] * 4


def test_lookups_join_orders_and_aisles(load_files):
    files = {
        "orders.csv": "order_id,user_id\n" + "".join(f"{n},u{n // 2}\n" for n in range(24)),
        "order_products.csv": "order_id,product_id\n"
        + "".join(f"{n // 2},{item}\n" for n, (_, item) in enumerate(PAIRS)),
        "products.csv": "product_id,aisle_id\n" + "".join(f"p{i},{i % 2}\n" for i in range(8)),
        "aisles.csv": "aisle_id,aisle\n0,jam\n1,tea\n",
    }
    data = load_files(files)
    assert get_pairs(data) == PAIRS
    assert data.items["aisle"].tolist() == ["jam", "tea"] * 4


def test_feature_tables_are_joined_concatenated_and_pivoted(load_files):
    data = load_files(
        {
            "sales.csv": LOG,
            "range 1.csv": "item_id,aisle\np0,tea\np1,jam\n",
            "range 2.csv": "item_id,aisle\np2,tea\nnew,figs\n",
            "makers.csv": "Ref,maker\np1,Acme\np3,Bo\n",
            "more.csv": "user_id,property,value\nu0,city,Oslo\nu0,pet,cat\nu1,city,Rome\n",
        }
    )
    assert data.items["aisle"].dropna().to_dict() == {
        "p0": "tea",
        "p1": "jam",
        "p2": "tea",
        "new": "figs",
    }
    assert data.items["maker"].dropna().to_dict() == {"p1": "Acme", "p3": "Bo"}
    assert data.users.loc["u0"].to_dict() == {"city": "Oslo", "pet": "cat"}


def test_a_table_of_ids_alone_is_not_split_at_spaces(load_files):
    data = load_files(
        {"a.csv": "user,item\na,green tea\n", "items.csv": "Item No\ngreen tea\nplum jam\n"}
    )
    assert (data.items.index.tolist(), data.get_fields("item")) == (["green tea", "plum jam"], [])


def test_numbers_that_match_ids_by_chance_make_no_sheet(load_files):
    log = "user_id,item_id\n" + "".join(f"{n // 3},{100 + n % 5}\n" for n in range(30))
    tags = "tag_id,tag\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(10))
    assert load_files({"a.csv": log, "tags.csv": tags}).get_fields("user") == []


def test_lists_with_commas_are_several_values_and_places_are_not():
    rng = random.Random(0)
    genres = [", ".join(rng.sample("ABCDEFG", 1 + n % 3)) for n in range(80)]
    places = [f"Town {n % 30}, County {n % 3}, UK" for n in range(80)]
    items = pd.DataFrame({"item_id": range(80), "genres": genres, "place": places})
    data = from_frames(pd.DataFrame({"user_id": [1], "item_id": [1]}), items=items)
    assert data.items["genres"].tolist() == [cell.replace(", ", "|") for cell in genres]
    assert data.items["place"].tolist() == places


def test_one_misspelled_name_and_padding_do_not_lose_a_column(load_files):
    rows = [f"{u},{i},{1_700_000_000 + n},Shopper {u}\0" for n, (u, i) in enumerate(PAIRS)]
    rows[0] += "x"
    data = load_files({"a.csv": "user,item,time,Customer Name\n" + "\n".join(rows)})
    assert data.users["name"].tolist() == [f"Shopper u{n}" for n in range(12)]


def test_a_dated_history_keeps_its_last_row(load_files):
    rows = "".join(f"u{u},Basic,2023-01-01\nu{u},tier {u % 2},2024-01-01\n" for u in range(12))
    data = load_files({"sales.csv": LOG, "users.csv": "user_id,tier,since\n" + rows})
    assert data.users["tier"].tolist() == ["tier 0", "tier 1"] * 6


BASKETS = {"u0": ["tea", "jam"], "u1": ["jam", "figs", "tea"], "u2": ["figs", "tea", "jam", "oil"]}


def format_baskets(row, header=""):
    return header + "".join(row(user, items) + "\n" for user, items in BASKETS.items())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", format_baskets(lambda u, items: f"{u},{'|'.join(items)}", "customer,items\n")),
        (
            "a.csv",
            format_baskets(lambda u, items: f'{u},"{", ".join(items)}"', "customer,products\n"),
        ),
        ("a.csv", format_baskets(lambda u, items: f'{u},"{items}"', "user_id,item_id\n")),
        (
            "a.csv",
            format_baskets(lambda u, i: ",".join([u, *i]), "user,Item 1,Item 2,Item 3,Item 4\n"),
        ),
        ("a.txt", format_baskets(lambda u, items: " ".join([u, *items]))),
        ("a.jsonl", format_baskets(lambda u, items: json.dumps({"user": u, "item": items}))),
    ],
    ids=["bars", "commas", "lists", "columns", "spaces", "json"],
)
def test_a_basket_per_row(load_files, name, text):
    assert get_pairs(load_files({name: text})) == [
        (u, item) for u, items in BASKETS.items() for item in items
    ]


def test_baskets_without_users_are_numbered(load_files):
    data = load_files({"a.csv": format_baskets(lambda _, items: ",".join(items))})
    assert get_pairs(data) == [
        (str(int(u[1]) + 1), i) for u, items in BASKETS.items() for i in items
    ]


def test_logs_with_other_headings_are_stacked_and_keep_their_row_numbers(load_files):
    files = {
        "web.csv": "user_id,item_id,rating\na,x,5\nb,x,2\n",
        "till.csv": "SKU;Customer;Stars\ny;a;3\n",
    }
    both = dict.fromkeys(files, "interactions")
    assert load_files(files, roles=both).interactions["rating"].tolist() == [3, 5, 2]
    with pytest.raises(WhyRecError, match=r"row 4 of web\.csv: 'x' is not a number"):
        load_files(files | {"web.csv": files["web.csv"] + "c,x,x\n"}, roles=both)


def test_files_named_after_splits_are_the_splits(load_files):
    data = load_files({"train.csv": LOG, "test.csv": "user_id,item_id\nu0,p1\n"})
    assert data.interactions["split"].value_counts().to_dict() == {"train": 48, "test": 1}


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("status", "shipped", "Returned"),
        ("behavior_type", 4, 1),
        ("x", "like", "dislike"),
        ("is_returned", 0, 1),
    ],
)
def test_possibly_negative_events_require_a_selection(column, good, bad):
    table = pd.DataFrame(PAIRS, columns=["user_id", "item_id"])
    table[column] = [bad if n % 7 == 0 else good for n in range(48)]
    with pytest.raises(WhyRecError, match="`events`"):
        from_frames(table)
    filtered = from_frames(table, columns=Columns(events=[good]))
    assert get_pairs(filtered) == [pair for n, pair in enumerate(PAIRS) if n % 7]


def test_negative_amounts_are_reported(find_note):
    table = pd.DataFrame(PAIRS, columns=["user_id", "item_id"]).assign(Betrag=range(-1, 47))
    assert find_note(from_frames(table), "warning", "`quantity`").rows == 1


def test_rows_can_be_filtered(load_files):
    text = (
        "user,item,land,day,sum\na,x,UK,2024-01-05,1\nb,x,ie,2024-03-01,2.5\nc,y,FR,2024-03-02,9\n"
    )
    for where, users in {
        ("land=UK|IE",): "ab",
        ("land != uk", "sum<9"): "b",
        ("day>=2024-03-01",): "bc",
    }.items():
        assert list(load_files({"a.csv": text}, where=where).users.index) == list(users)
    for where, message in {"sum>99": "no row is left", "sum": "takes conditions"}.items():
        with pytest.raises(WhyRecError, match=message):
            load_files({"a.csv": text}, where=where)


def test_a_role_and_a_header_row_can_be_given(load_files):
    files = {"a.csv": "ann,tea\nbo,jam\n", "b.csv": "made,today\nwhat,kind\ntea,hot\njam,cold\n"}
    options = {"roles": {"a": "interactions", "b": "items"}, "header_rows": {"a": 0, "b.csv": 2}}
    data = load_files(files, **options)
    assert get_pairs(data) == [("ann", "tea"), ("bo", "jam")]
    assert data.items["kind"].to_dict() == {"tea": "hot", "jam": "cold"}
    with pytest.raises(WhyRecError, match=r"Unknown file 'c\.csv'"):
        load_files(files, roles={"c.csv": "items"})


def test_ambiguous_id_columns_require_options_and_no_row_is_lost(load_files):
    text = "".join(f"{n}\tweb\t{user}\t{item}\n" for n, (user, item) in enumerate(PAIRS))
    with pytest.raises(WhyRecError, match=r"`user`: .*'column 3' \(u0\)"):
        load_files({"a.dat": text})
    assert get_pairs(load_files({"a.dat": text}, user="column 3", item="column 4")) == PAIRS


def test_comments_and_unrelated_files_do_not_block_loading(load_files, find_note):
    book = openpyxl.Workbook()
    for line in [*ITEMS.splitlines(), "", "Prices as of May"]:
        book.active.append(line.split(","))
    book.active["E4"], book.active["XFD1048576"] = "check this", " "
    book.create_sheet("Notes")["B2"] = "Ask Bo"
    book.save(buffer := io.BytesIO())
    files = {"sales.csv": f"```csv\n{LOG}```\n", "range.xlsx": buffer.getvalue()}
    data = load_files(
        files | {"about.json": "{\n", "todo.txt": 'say "hi\n', "logo.png": b"\x89PNG"}
    )
    assert get_pairs(data) == PAIRS
    assert data.items["aisle"].tolist() == ["jam", "tea"] * 4
    for words in ("'check this' in row 4", "XFD1048576", "Prices as of May", "logo.png"):
        find_note(data, "left out", words)


def test_an_invalid_table_raises_unless_ignored(load_files):
    files = {"sales.csv": LOG, "range.csv": ITEMS + 'p9,"tea\n'}
    with pytest.raises(WhyRecError, match=r"range\.csv, row 10.*`roles`"):
        load_files(files)
    assert load_files(files, roles={"range": "ignore"}).get_fields("item") == []


def test_json_keeps_ids_as_typed_and_flattens(load_files):
    records = [{"user": 2**60 + 1, "item": "007"}, {"user": None, "item": "007"}]
    films = '{"item": "007", "genres": [{"id": 1, "name": "Spy"}, {"id": 2, "name": "War"}]}'
    data = load_files(
        {"a.json": json.dumps(records, indent=1), "items.jsonl.gz": gzip.compress(films.encode())}
    )
    assert (get_pairs(data), data.items["genres"].tolist()) == (
        [(str(2**60 + 1), "007")],
        ["Spy|War"],
    )


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("first_name,last_name", "Ann Lee"),
        ("Customer Surname,Customer Forename", "Lee Ann"),
        ("name,LastName", "Ann"),
        ("Vorname,Nachname", "Ann Lee"),
    ],
)
def test_parts_of_a_name_are_never_attributes(load_files, heading, name):
    files = {"a.csv": LOG, "users.csv": f"user_id,{heading},city\nu0,Ann,Lee,Oslo\nu1,Bo,,Rome\n"}
    data = load_files(files)
    assert data.users.loc["u0"].to_dict() == {"name": name, "city": "Oslo"}
    assert not {"Lee"} & set(load_files(files, user_name="").users.loc["u0"])


def test_an_update_takes_names_in_parts_rows_per_value_and_the_files_form(load_files, write_files):
    users = "user_id,first_name,last_name,pets,size\nu0,Ann,Lee,cat|dog,1\nu1,Bo,Li,cat,2\n"
    data = load_files({"a.csv": LOG, "users.csv": users})
    text = "x;y;z;v;w\nuser_id;first_name;last_name;pets;size\n"
    text += "n;Zoë;Ng;eel;1,000\nn;Zoë;Ng;owl;1,000\n"
    sheet = write_files({"new.csv": text.encode("cp437")}, "update") / "new.csv"
    options = Columns(encoding="cp437", decimal=",", header_rows={"new": 2})
    new_user = update_feature_table(data, "user", sheet, None, options).users.loc["n"]
    assert new_user.tolist() == ["Zoë Ng", "eel|owl", "1"]


def test_long_cells_are_truncated_and_long_ids_rejected(load_files, find_note):
    huge = "x" * 2**20
    data = load_files(
        {"a.csv": LOG, "items.csv": f"item_id,title,maker\np0,{huge},{huge}\np1,b,c\n"}
    )
    assert data.items.loc["p0"].str.len().tolist() == [limits.MAX_TEXT_LENGTH] * 2
    find_note(data, "changed", "'title': texts are cut to 300 characters")
    with pytest.raises(WhyRecError, match=r"row 50: 'x+' is too long for an id"):
        load_files({"a.csv": f"{LOG}u0,{huge}\n"})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_file_name_that_is_not_utf8(write_files):
    directory = write_files({os.fsdecode(b"caf\xe9.csv"): LOG + "u0,\n"}, os.fsdecode(b"\xff"))
    stored = json.dumps(load_dataset(directory).description.to_json(), ensure_ascii=False).encode()
    assert b"caf?.csv" in stored


def test_the_size_limit_applies_after_decompression(load_files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 250)
    with pytest.raises(WhyRecError, match="too large"):
        load_files({"a.csv.gz": gzip.compress(LOG.encode())})


def test_the_upload_limit_is_the_documented_one():
    config = tomllib.loads((get_app_root() / ".streamlit" / "config.toml").read_text("utf-8"))
    assert config["server"]["maxUploadSize"] * 2**20 == limits.MAX_FILE_BYTES == 2 * 2**30


def test_a_draft_keeps_its_name_and_options_when_files_change():
    items = File.from_bytes("range.csv", ITEMS.encode())
    draft = DatasetDraft(
        "The upload", [File.from_bytes("sales.csv", LOG.encode()), items], name="Corner shop"
    )
    draft.set_options(
        item_kinds={"aisle": "ignore"}, roles={"range.csv": "items"}, drop_users=["u0"]
    )
    draft.remove_file("range.csv")
    assert (draft.build_dataset().name, len(draft.build_dataset().users)) == ("corner-shop", 11)
    draft.add_files([items])
    assert (draft.infer_options().item_kinds, draft.build_dataset().get_fields("item")) == (
        {"aisle": "ignore"},
        [],
    )
