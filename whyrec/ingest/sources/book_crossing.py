"""Book-Crossing, in its original layout and in those on Kaggle."""

import html
from dataclasses import replace

import ftfy
import numpy as np
import pandas as pd

from whyrec.data.dataset import Description, Protocol, Wording
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.bins import format_bin_labels
from whyrec.ingest.features.encoding import FeatureSpec
from whyrec.ingest.formats.cells import parse_numbers, parse_strict_numbers
from whyrec.ingest.formats.files import File
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.text import TextFormat
from whyrec.ingest.sources.layout import (
    FilesByName,
    Layout,
    get_columns,
    has_header,
    read_published_file,
    replace_columns,
)

BOOK_CROSSING = Description(
    name="book-crossing",
    title="Book-Crossing",
    about="1.1 million records of books by 278,858 readers; over a third come with a rating.",
    terms="Free for research, with citation (Ziegler, McNee, Konstan and Lausen, WWW 2005).",
    wording=Wording(user="reader", users="readers", item="book", items="books", chose="read"),
    protocol=Protocol(
        liked=4, every_row_positive=True, min_positives=20, min_ratings=5, split_by_time=False
    ),
)

_RATING_HEADERS = ("User-ID,ISBN,Book-Rating", "User-ID,ISBN,Rating")
_USER_HEADERS = ("User-ID,Location,Age", "User-ID,Age")
_BOOK_HEADERS = ("ISBN,Book-Title,Book-Author", "ISBN,Title,Author")
_FULL_NAMES = {"Rating": "Book-Rating", "Title": "Book-Title", "Author": "Book-Author"}
_FULL_NAMES |= {"Year": "Year-Of-Publication"}
_ORIGINAL_FORMAT = TextFormat("latin-1", ";", has_backslash_escapes=True)
_LOSSLESS_FIXES = ftfy.TextFixerConfig(replace_lossy_sequences=False, fix_c1_controls=False)
_AGE_EDGES: list[float] = [18, 25, 35, 45, 55, 65]
_YEAR_EDGES: list[float] = [1970, 1980, 1986, 1991, 1996, 2001]
_PERIODS = ["before 1970", *format_bin_labels(_YEAR_EDGES, is_integer=True)[1:-1], "2001 or later"]
_USER_SPECS = {
    "country": FeatureSpec("country", "category"),
    "age": FeatureSpec("age", "number", _AGE_EDGES, format_bin_labels(_AGE_EDGES, is_integer=True)),
}
_ITEM_SPECS = {
    "author": FeatureSpec("author", "category"),
    "publisher": FeatureSpec("publisher", "category"),
    "period": FeatureSpec("period", "number", _YEAR_EDGES, _PERIODS),
    "title_words": FeatureSpec("title_words", "words"),
}


def _find_file(files: FilesByName, headers: tuple[str, ...]) -> File | None:
    candidates = (file for file in files.values() if file.suffix == ".csv")
    return next((file for file in candidates for h in headers if has_header(file, h)), None)


def _read_file(file: File) -> RawTable:
    table = read_published_file(
        file, _ORIGINAL_FORMAT if b'";"' in file.read_bytes(200) else TextFormat()
    )
    return replace(table, cells=table.cells.rename(columns=_FULL_NAMES))


def _read_tables(files: FilesByName) -> SourceTables:
    matches = (
        _find_file(files, headers) for headers in (_RATING_HEADERS, _USER_HEADERS, _BOOK_HEADERS)
    )
    ratings, users, books = (_read_file(file) if file else None for file in matches)
    assert ratings is not None
    return SourceTables.from_tables(
        _convert_ratings(ratings),
        users and _convert_users(users),
        books and _convert_books(books),
        known=BOOK_CROSSING,
        feature_specs={"user": _USER_SPECS, "item": _ITEM_SPECS},
    )


def _convert_ratings(table: RawTable) -> RawTable:
    column = table.require_column("Book-Rating")
    scores = np.nan_to_num(parse_strict_numbers(table, column, ".", ""))
    table.check_cells(column, (scores < 0) | (scores > 10), "is not a rating from 0 to 10.")
    stars = pd.Series(["", *"12345"], dtype="str").take(np.ceil(scores / 2).astype(int))
    user, book = get_columns(table, "User-ID", "ISBN")
    message = "A rating of 0 means that none was given. Ratings of 1–10 are halved and rounded up."
    table = replace_columns(table, user_id=user, item_id=book, rating=stars.set_axis(user.index))
    return table.add_note("changed", message, len(scores))


def _convert_users(table: RawTable) -> RawTable:
    table, age = _mask_out_of_range(table, "Age", 5, 100)
    if "Location" not in table.columns:
        return replace_columns(table, user_id=get_columns(table, "User-ID")[0], age=age)
    user, location = get_columns(table, "User-ID", "Location")
    country = location.str.replace(r"(?s)^.*,", "", regex=True).str.strip(' ".\\')
    return replace_columns(table, user_id=user, country=country, age=age)


def _convert_books(table: RawTable) -> RawTable:
    table = _realign_shifted_rows(table)
    book, title, *others = get_columns(table, "ISBN", "Book-Title", "Book-Author", "Publisher")
    title, author, publisher = (text.map(html.unescape) for text in (_fix_mojibake(title), *others))
    # Kaggle's copy has `A \Tale\" Retold"` for `A "Tale" Retold`.
    requoted = title.str.removesuffix('"').str.replace(r'\\"?', '"', regex=True)
    title = title.mask(title.str.contains('\\"', regex=False), requoted)
    # The data was collected in 2004, and includes forthcoming books.
    table, year = _mask_out_of_range(table, "Year-Of-Publication", 1400, 2006)
    return replace_columns(
        table,
        item_id=book,
        name=title,
        author=author,
        publisher=publisher,
        period=year,
        title_words=title,
    )


def _fix_mojibake(texts: pd.Series) -> pd.Series:
    """Repair text that was UTF-8 encoded more than once, such as `KÃ?Â¶nig`."""
    is_garbled = texts.str.contains("[ÃÂ]")
    # Each re-encoding replaced the byte 0x83 of Ã with a question mark.
    restored = texts[is_garbled].str.replace("Ã\x83?Ã", "Ã\x83Â\x83Ã").str.replace("Ã?Â", "Ã\x83Â")
    fixed = restored.map(lambda text: ftfy.fix_encoding(str(text), _LOSSLESS_FIXES))
    return texts.mask(is_garbled, fixed.astype("str"))


def _realign_shifted_rows(table: RawTable) -> RawTable:
    """Repair the rows of Kaggle's copy in which the title and the author are one field."""
    names = ("Book-Title", "Book-Author", "Year-Of-Publication", "Publisher")
    columns = [table.require_column(name) for name in names]
    title, author, year, _ = get_columns(table, *names)
    is_shifted = author.str.fullmatch(r"\d{4}") & ~year.str.fullmatch(r"\d*")
    if not is_shifted.any():
        return table
    cells = table.cells.copy()
    for row in cells.index[is_shifted]:
        before, _, after = title[row].partition('\\";')
        cells.loc[row, columns] = [before, after.strip('"'), author[row], year[row]]
    message = "Rows with shifted columns are repaired, such as row {row}."
    return replace(table, cells=cells).report_rows("changed", is_shifted, message)


def _mask_out_of_range(
    table: RawTable, name: str, low: int, high: int
) -> tuple[RawTable, pd.Series]:
    """Return `table` with a note, and the column `name` with values outside the range blanked."""
    column = table.require_column(name)
    numbers = parse_numbers(table, column, ".")
    is_invalid = (numbers < low) | (numbers > high)
    message = f"{column!r}: values outside {low}–{high} count as missing."
    return table.report_rows("changed", is_invalid, message), table.cells[column].mask(
        is_invalid, ""
    )


LAYOUT = Layout(lambda files: _find_file(files, _RATING_HEADERS) is not None, _read_tables)
