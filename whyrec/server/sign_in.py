"""The sign-in file: the OpenID Connect provider, and who may view or edit."""

import os
import tomllib
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from whyrec.errors import WhyRecError

SIGN_IN_VARIABLE = "WHYREC_SIGN_IN"
MIN_SECRET_LENGTH = 16
CALLBACK_ROUTE = "oauth2callback"

type Secret = Annotated[str, StringConstraints(min_length=MIN_SECRET_LENGTH)]
type AddressOrDomain = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^([^\s@*]*@)?[^\s@*]+$")
]


class Role(StrEnum):
    VIEWER = "viewer"
    EDITOR = "editor"


class AuthSection(BaseModel):
    """Streamlit's `[auth]` table. Further keys, such as `client_kwargs`, are passed on."""

    model_config = ConfigDict(extra="allow")

    redirect_uri: str = Field(pattern=rf"^https?://[^/]+(/.*)?/{CALLBACK_ROUTE}$")
    cookie_secret: Secret
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1)
    server_metadata_url: str = Field(pattern="^https?://")


class AccessSection(BaseModel):
    """The `[access]` table."""

    model_config = ConfigDict(extra="forbid")

    viewers: list[AddressOrDomain] = []
    editors: list[AddressOrDomain] = []
    api_tokens: list[Secret] = []

    @model_validator(mode="after")
    def require_members(self) -> Self:
        if not self.viewers and not self.editors:
            raise ValueError("viewers and editors are both empty, so nobody could sign in")
        return self


class SignIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    auth: AuthSection
    access: AccessSection

    @property
    def app_url(self) -> str:
        """The app's public URL, with a final slash."""
        return self.auth.redirect_uri.removesuffix(CALLBACK_ROUTE)

    @property
    def base_path(self) -> str:
        return urlsplit(self.app_url).path.strip("/")

    def get_role(self, claims: Mapping[str, Any]) -> Role | None:
        """Return the role of the user with these ID token `claims`, or None for no access."""
        email = claims.get("email")
        # Some providers omit `email_verified`, and some send it as text.
        is_verified = str(claims.get("email_verified", True)).lower() == "true"
        # Unicode lower-casing would turn "\N{KELVIN SIGN}" into a listed "k".
        if not isinstance(email, str) or not email.isascii() or not is_verified:
            return None
        local_part, _, domain = email.lower().partition("@")
        if not local_part or not domain or "@" in domain:
            return None
        matching_entries = {email.lower(), domain, f"@{domain}"}
        if matching_entries & set(self.access.editors):
            return Role.EDITOR
        return Role.VIEWER if matching_entries & set(self.access.viewers) else None


def get_sign_in() -> SignIn | None:
    """Return the settings of `--sign-in`, or None if sign-in is off. The file is read once."""
    path = os.environ.get(SIGN_IN_VARIABLE)
    return _load_sign_in(path) if path else None


@cache
def _load_sign_in(path: str) -> SignIn:
    try:
        return SignIn.model_validate(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except ValidationError as error:
        # Values are left out, since they may be secrets.
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()
        )
        raise WhyRecError(f"The sign-in file {path} is invalid. {problems}.") from None
    except (OSError, ValueError) as error:
        raise WhyRecError(f"Could not read the sign-in file {path}: {error}") from None
