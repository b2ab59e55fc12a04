"""The Taobao display-ad log."""

import pandas as pd

from whyrec.data.dataset import Description, Protocol, Wording
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.bins import format_bin_labels
from whyrec.ingest.features.encoding import FeatureSpec
from whyrec.ingest.formats.cells import is_missing_number, parse_numbers
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.text import TextFormat
from whyrec.ingest.ids import strip_zero_decimals
from whyrec.ingest.sources.layout import (
    FilesByName,
    Layout,
    get_columns,
    has_header,
    read_published_file,
    replace_columns,
)

TAOBAO = Description(
    name="taobao",
    title="Taobao display ads",
    about="26 million showings of ads to a million shoppers, and whether each was clicked.",
    terms="Published by Alibaba on Tianchi, under the terms that you accept there to download it.",
    wording=Wording(user="shopper", users="shoppers", item="ad", items="ads", chose="clicked"),
    protocol=Protocol(sample_negatives=True, min_positives=20, split_by_time=False),
)

Codebook = dict[str, tuple[str, str | dict[str, str]]]
"""Per field: the source column, and either a label per code or a prefix for all codes."""
_USER_CODEBOOK: Codebook = {
    "segment": ("cms_segid", "segment"),
    "group": ("cms_group_id", "group"),
    "gender": ("final_gender_code", {"1": "male", "2": "female"}),
    "age": ("age_level", "age level"),
    "spending": ("pvalue_level", {"1": "low", "2": "medium", "3": "high"}),
    "shopping": ("shopping_level", {"1": "light", "2": "moderate", "3": "heavy"}),
    "occupation": ("occupation", {"0": "not a student", "1": "college student"}),
    "city": ("new_user_class_level", "city tier"),
}
_AD_CODEBOOK: Codebook = {
    "category": ("cate_id", "category"),
    "campaign": ("campaign_id", "campaign"),
    "advertiser": ("customer", "advertiser"),
    "brand": ("brand", "brand"),
}
_PRICE_EDGES: list[float] = [20, 50, 100, 200, 500, 1000]
_PRICE_SPEC = FeatureSpec(
    "price",
    "number",
    _PRICE_EDGES,
    [f"{text} yuan" for text in format_bin_labels(_PRICE_EDGES, False)],
)
_MISSING_PRICE = 99_999_999
_LOG_HEADER = "user,time_stamp,adgroup_id,pid,nonclk,clk"


def _read_tables(files: FilesByName) -> SourceTables:
    log = read_published_file(
        files["raw_sample.csv"], TextFormat("utf-8", ",", column_indices=[0, 1, 2, 5])
    )
    user, ad, clicked, time = get_columns(log, "user", "adgroup_id", "clk", "time_stamp")
    log = replace_columns(log, user_id=user, item_id=ad, label=clicked, timestamp=time)
    message = "The columns 'pid' (the ad slot) and 'nonclk' (the opposite of 'clk')."
    users, ads = (
        read_published_file(files[name], TextFormat("utf-8", ",")) if name in files else None
        for name in ("user_profile.csv", "ad_feature.csv")
    )
    return SourceTables.from_tables(
        log.add_note("left out", message),
        users and _convert_users(users),
        ads and _convert_ads(ads),
        known=TAOBAO,
        feature_specs={
            "user": _create_category_specs(_USER_CODEBOOK),
            "item": _create_category_specs(_AD_CODEBOOK) | {"price": _PRICE_SPEC},
        },
    )


def _convert_users(table: RawTable) -> RawTable:
    return replace_columns(
        table, user_id=get_columns(table, "userid")[0], **_decode_columns(table, _USER_CODEBOOK)
    )


def _convert_ads(table: RawTable) -> RawTable:
    ad, price = get_columns(table, "adgroup_id", "price")
    is_unpriced = parse_numbers(table, table.require_column("price"), ".") >= _MISSING_PRICE
    table = table.report_rows(
        "changed", is_unpriced, f"A price of {_MISSING_PRICE:,} counts as missing."
    )
    fields = _decode_columns(table, _AD_CODEBOOK)
    return replace_columns(table, item_id=ad, **fields, price=price.mask(is_unpriced, ""))


def _decode_columns(table: RawTable, fields: Codebook) -> dict[str, pd.Series]:
    columns = {}
    for field, (column, labels) in fields.items():
        codes = strip_zero_decimals(get_columns(table, column)[0])
        codes = codes.mask(is_missing_number(codes))
        columns[field] = labels + " " + codes if isinstance(labels, str) else codes.replace(labels)
    return columns


def _create_category_specs(fields: Codebook) -> dict[str, FeatureSpec]:
    return {field: FeatureSpec(field, "category") for field in fields}


LAYOUT = Layout(lambda files: has_header(files.get("raw_sample.csv"), _LOG_HEADER), _read_tables)
