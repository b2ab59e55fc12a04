"""Names of datasets. They become parts of paths, links and run ids, in any script."""

import unicodedata

DEFAULT_NAME = "my-data"
_MAX_CHARACTERS, _MAX_BYTES = 60, 120
"""File names are limited to 255 bytes, and a run id extends its dataset's name."""


def slugify(title: str) -> str:
    """Join the lower-case words with hyphens, in any script: "Café Nord" gives cafe-nord."""
    characters = [" "]
    for char in unicodedata.normalize("NFKC", title).lower():
        category = unicodedata.category(char)[0]
        base_char = unicodedata.normalize("NFD", char)[0]
        if category in "LN":
            characters.append(base_char if base_char.isascii() else char)
        elif category == "M" and not characters[-1].isascii():
            # In Hindi or Thai, marks are the vowels.
            characters.append(char)
        elif char.isascii() or category == "Z":
            characters.append(" ")
    name = "-".join("".join(characters).split())[:_MAX_CHARACTERS]
    return name.encode()[:_MAX_BYTES].decode(errors="ignore").strip("-") or DEFAULT_NAME


def is_safe_name(name: str) -> bool:
    """Whether `name` has only lower-case letters, combining marks, digits and hyphens."""
    is_valid = all(char == "-" or unicodedata.category(char)[0] in "LMN" for char in name)
    return is_valid and name[:1].isalnum() and name == name.lower() and len(name.encode()) <= 200
