"""Builds source tables from in-memory files."""

from whyrec.ingest.assembly import assemble_tables, assign_roles, parse_files
from whyrec.ingest.columns import Columns
from whyrec.ingest.formats.files import File


def create_files(contents):
    """`contents` maps file names to text or bytes."""
    return [
        File.from_bytes(name, content.encode() if isinstance(content, str) else content)
        for name, content in contents.items()
    ]


def assemble_files(contents):
    assignment = assign_roles(parse_files(create_files(contents), Columns()), Columns())
    return assemble_tables(assignment, Columns(), "The upload")
