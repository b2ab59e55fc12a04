"""Converts the layouts of an interaction table to one row per interaction."""

from whyrec.ingest.columns import Columns, Role
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.schema_inference import baskets, matrices

LOG_ROLES: tuple[Role, ...] = ("interactions", "baskets", *matrices.MATRIX_ROLES.values())


def infer_log_role(table: RawTable, options: Columns) -> Role | None:
    """Return the layout of `table`, or None for a matrix of unknown orientation."""
    if matrices.is_matrix(table, options):
        return matrices.infer_matrix_role(table)
    return "baskets" if baskets.find_basket_columns(table) else "interactions"


def reshape_log(table: RawTable, role: Role | None, options: Columns) -> RawTable:
    if role is None:
        raise matrices.create_orientation_error(table)
    if role in matrices.MATRIX_ROLES.values():
        return matrices.melt_matrix(table, role, options)
    return baskets.explode_baskets(table, options, role == "baskets")
