import pytest

from whyrec.ingest.columns import Columns
from whyrec.ingest.loading import load_dataset


@pytest.fixture
def write_files(tmp_path):
    """Writes a mapping from file names to text or bytes, and returns the directory."""

    def write_directory(files, name="shop"):
        directory = tmp_path / name
        directory.mkdir(exist_ok=True)
        for file_name, content in files.items():
            encoded = content.encode() if isinstance(content, str) else content
            (directory / file_name).write_bytes(encoded)
        return directory

    return write_directory


@pytest.fixture
def load_files(write_files):
    """Loads a mapping from file names to contents, with `Columns` options as keywords."""
    return lambda files, **options: load_dataset(write_files(files), columns=Columns(**options))


@pytest.fixture
def load_csv(load_files):
    """Loads CSV texts in the standard layout, with `Columns` options as keywords."""

    def load_texts(interactions, users=None, items=None, **options):
        texts = {"interactions.csv": interactions, "users.csv": users, "items.csv": items}
        return load_files({name: text for name, text in texts.items() if text}, **options)

    return load_texts


@pytest.fixture
def find_note():
    """Asserts that exactly one note of `kind` contains `text`, and returns it."""

    def find_single_note(dataset, kind, text):
        notes = dataset.description.notes
        matches = [note for note in notes if note.kind == kind and text in note.message]
        assert len(matches) == 1, notes
        return matches[0]

    return find_single_note
