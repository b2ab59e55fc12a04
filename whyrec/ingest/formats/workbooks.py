"""Reads Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from dataclasses import replace

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from whyrec.data.dataset import Note
from whyrec.ingest.formats.files import File, open_archive, translate_read_errors
from whyrec.ingest.formats.raw_table import RawTable, format_cell

_DISTANT_CELL_PATTERN = re.compile(
    rb'<c r="(?=[A-Z]{3}|[A-Z]+\d{5})([A-Z]+)(\d+)"[^>/]*>.*?</c>', re.DOTALL
)
"""A non-empty cell from column AAA or from row 10,000."""


def read_workbook(file: File) -> list[RawTable]:
    """Return a table per non-empty worksheet. The visible ones come first."""
    worksheets = []
    with translate_read_errors(file.name, CalamineError):
        is_zip = file.suffix != ".xls"
        content, outliers = _drop_outliers(file) if is_zip else (file.read_bytes(), [])
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in workbook.sheets_metadata:
            rows = _read_rows(workbook, sheet.name, file.suffix != ".ods")
            if any(map(any, rows)):
                worksheets.append((sheet, pd.DataFrame(rows, dtype="str")))
    if not worksheets:
        return [RawTable.from_grid(file.name, pd.DataFrame())]
    grids = []
    for sheet, cells in worksheets:
        grid = RawTable.from_grid(
            f"{file.name}: {sheet.name}" if worksheets[1:] else file.name, cells
        )
        grids.append(replace(grid, is_hidden=sheet.visible != SheetVisibleEnum.Visible))
    grids.sort(key=lambda grid: grid.is_hidden)
    if outliers:
        message = f"Cells far outside any table, such as {outliers[0]}."
        grids[0] = grids[0].add_notes(Note("left out", file.name, message))
    return grids


def _read_rows(workbook: CalamineWorkbook, name: str, fill_merged: bool) -> list[list[str]]:
    """With `fill_merged`, a merged cell's value is copied to every row that it spans."""
    worksheet = workbook.get_sheet_by_name(name, load_merged_cells=fill_merged)
    rows = [list(map(format_cell, row)) for row in worksheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in (fill_merged and worksheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _drop_outliers(file: File) -> tuple[bytes, list[str]]:
    """Return the workbook without cells far outside its tables, and those cells' references.

    Calamine allocates the bounding rectangle, so one cell at XFD1048576 would take gigabytes.
    """
    references: list[str] = []

    def filter_cell(cell: re.Match[bytes]) -> bytes:
        if int(cell[2]) <= max_row and cell[1].rjust(3) <= b"ALL":
            return cell[0]
        references.append((cell[1] + cell[2]).decode())
        return b""

    archive, buffer = open_archive(file), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as filtered_archive:
        for member in dict.fromkeys(archive.namelist()):
            xml = archive.read(member)
            max_row = xml.count(b"</c>") + 10_000
            filtered_archive.writestr(member, _DISTANT_CELL_PATTERN.sub(filter_cell, xml))
    return buffer.getvalue(), references
