"""MovieLens: 100K, 1M, 10M and the CSV releases."""

from dataclasses import replace

import pandas as pd

from whyrec.data.dataset import SEPARATOR, Description, Protocol, Wording
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.features.encoding import FeatureSpec
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.text import TextFormat
from whyrec.ingest.sources.layout import (
    FilesByName,
    Layout,
    get_columns,
    has_header,
    has_rows,
    read_published_file,
    replace_columns,
)

CSV_RELEASE = Description(
    name="movielens",
    title="MovieLens",
    about="Half-star film ratings from MovieLens, with genres and no user attributes.",
    terms=(
        "For research, with citation (Harper and Konstan, The MovieLens Datasets, ACM TiiS 2015). "
        "No redistribution, and no commercial use without GroupLens's permission."
    ),
    wording=Wording(item="film", items="films", chose="rated"),
    protocol=Protocol(liked=4, min_positives=10, min_ratings=5, split_by_time=False),
)
LATEST_SMALL_TERMS = (
    "For research, with citation (Harper and Konstan, The MovieLens Datasets, ACM TiiS 2015). "
    "It may be redistributed under the same conditions, which its README gives in full. "
    "No commercial use without GroupLens's permission."
)
ML_100K = replace(
    CSV_RELEASE,
    name="ml-100k",
    title="MovieLens 100K",
    about="100,000 ratings of 1,682 films by 943 users, with age, gender, occupation and region.",
)
ML_1M = replace(
    CSV_RELEASE,
    name="ml-1m",
    title="MovieLens 1M",
    about="A million film ratings by 6,040 users, with age, gender, occupation and region.",
)
ML_10M = replace(CSV_RELEASE, name="ml-10m", title="MovieLens 10M")

_RATING_COLUMNS = ("user_id", "item_id", "rating", "timestamp")
_HALF_STAR_PATTERN = r"(0\.5|[1-4](\.[05])?|5(\.0)?)"
_MOVIE_PATTERN = r"[1-9]\d*::.*::[^:]*"
_AGE_SPEC = FeatureSpec(
    "age",
    "number",
    [18, 25, 35, 45, 50, 56],
    ["under 18", "18-24", "25-34", "35-44", "45-49", "50-55", "56+"],
)
_USER_SPECS = {"age": _AGE_SPEC} | {
    field: FeatureSpec(field, "category") for field in ("gender", "occupation", "region")
}
_ITEM_SPECS = {
    "genres": FeatureSpec("genres", "several"),
    "decade": FeatureSpec("decade", "category"),
}
_REGIONS = (
    "New England, New York area, Mid-Atlantic, Southeast, Great Lakes, Upper Midwest, Central, "
    "South Central, Mountain, Pacific"
)
"""Indexed by the first digit of a US zip code."""
_OCCUPATIONS = (
    "other, academic/educator, artist, clerical/admin, college/grad student, customer service, "
    "doctor/health care, executive/managerial, farmer, homemaker, K-12 student, lawyer, "
    "programmer, retired, sales/marketing, scientist, self-employed, technician/engineer, "
    "tradesman/craftsman, unemployed, writer"
)
_GENRE_FLAGS = (
    "unknown, Action, Adventure, Animation, Children's, Comedy, Crime, Documentary, Drama, "
    "Fantasy, Film-Noir, Horror, Musical, Mystery, Romance, Sci-Fi, Thriller, War, Western"
)


def _read_1m(files: FilesByName) -> SourceTables:
    ratings = _read_latin1(files, "ratings.dat", "::", *_RATING_COLUMNS)
    users = _read_latin1(files, "users.dat", "::", "id", "gender", "age", "occupation", "zip")
    films = _read_latin1(files, "movies.dat", "::", "id", "title", "genres")
    occupations = users.cells["occupation"].map(_index_labels(_OCCUPATIONS))
    return _create_sources(
        ML_1M, ratings, _convert_users(users, occupations), _convert_movies(films, "id")
    )


def _read_10m(files: FilesByName) -> SourceTables:
    text_format = TextFormat("utf-8", "::", has_quotes=False)
    ratings = read_published_file(files["ratings.dat"], text_format, *_RATING_COLUMNS)
    films = read_published_file(files["movies.dat"], text_format, "id", "title", "genres")
    return _create_sources(ML_10M, ratings, None, _convert_movies(films, "id"))


def _read_100k(files: FilesByName) -> SourceTables:
    flags = _GENRE_FLAGS.split(", ")
    ratings = _read_latin1(files, "u.data", "\t", *_RATING_COLUMNS)
    users = _read_latin1(files, "u.user", "|", "id", "age", "gender", "occupation", "zip")
    films = _read_latin1(files, "u.item", "|", "id", "title", "released", "video", "url", *flags)
    genres = pd.Series("", index=films.cells.index)
    for genre in flags[1:]:
        genres += films.cells[genre].map({"1": genre + SEPARATOR}).fillna("")
    films = _convert_movies(films.assign_columns({"genres": genres}), "id")
    return _create_sources(
        ML_100K, ratings, _convert_users(users, users.cells["occupation"]), films
    )


def _read_csv_release(files: FilesByName) -> SourceTables:
    ratings, films = (
        read_published_file(files[f"{name}.csv"], TextFormat()) for name in ("ratings", "movies")
    )
    return _create_sources(CSV_RELEASE, ratings, None, _convert_movies(films, "movieId"))


def _read_latin1(files: FilesByName, name: str, separator: str, *columns: str) -> RawTable:
    return read_published_file(
        files[name], TextFormat("latin-1", separator, has_quotes=False), *columns
    )


def _index_labels(labels: str) -> dict[str, str]:
    return {str(code): label for code, label in enumerate(labels.split(", "))}


def _convert_users(users: RawTable, occupations: pd.Series) -> RawTable:
    return replace_columns(
        users,
        user_id=users.cells["id"],
        gender=users.cells["gender"].map({"F": "female", "M": "male"}),
        age=users.cells["age"],
        occupation=occupations,
        region=users.cells["zip"].str.slice(0, 1).map(_index_labels(_REGIONS)),
    )


def _convert_movies(films: RawTable, id_column: str) -> RawTable:
    ids, titles, genres = get_columns(films, id_column, "title", "genres")
    genres = genres.replace("(no genres listed)", "")
    decade = titles.str.extract(r".*\((\d{3})\d\)")[0] + "0s"
    return replace_columns(films, item_id=ids, name=titles, genres=genres, decade=decade)


def _create_sources(
    known: Description, ratings: RawTable, users: RawTable | None, films: RawTable
) -> SourceTables:
    return SourceTables.from_tables(
        ratings, users, films, known=known, feature_specs={"user": _USER_SPECS, "item": _ITEM_SPECS}
    )


def _is_1m(files: FilesByName) -> bool:
    return (
        has_rows(files.get("ratings.dat"), r"\d+::[1-9]\d*::[1-5]::\d+")
        and has_rows(files.get("movies.dat"), _MOVIE_PATTERN)
        and has_rows(files.get("users.dat"), r"\d+::[FM]::\d+::\d+::.*")
    )


def _is_10m(files: FilesByName) -> bool:
    """Of the `::`-separated releases, only 10M has tags and half-star ratings."""
    return (
        has_rows(files.get("ratings.dat"), rf"\d+::[1-9]\d*::{_HALF_STAR_PATTERN}::\d+")
        and has_rows(files.get("movies.dat"), _MOVIE_PATTERN)
        and ("tags.dat" in files or b".5::" in files["ratings.dat"].read_bytes(100_000))
    )


def _is_100k(files: FilesByName) -> bool:
    return (
        has_rows(files.get("u.data"), r"\d+\t\d+\t[1-5]\t\d+")
        and has_rows(files.get("u.item"), r"\d+\|.*(\|[01]){19}")
        and has_rows(files.get("u.user"), r"\d+\|\d+\|[FM]\|.*\|.*")
    )


def _is_csv_release(files: FilesByName) -> bool:
    ratings = files.get("ratings.csv")
    return (
        has_header(ratings, "userId,movieId,rating,timestamp")
        and has_rows(ratings, rf"\d+\W+\d+\W+{_HALF_STAR_PATTERN}\W+\d+\W*", skip_header=True)
        and has_header(files.get("movies.csv"), "movieId,title,genres")
        # No CSV release has a user table.
        and not any(name.startswith("users.") for name in files)
    )


LAYOUTS = (
    Layout(_is_1m, _read_1m),
    Layout(_is_10m, _read_10m),
    Layout(_is_100k, _read_100k),
    Layout(_is_csv_release, _read_csv_release),
)
