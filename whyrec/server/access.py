"""What a request may see and do. Unless it is certainly local or an editor's, it is read-only."""

import ipaddress
import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from whyrec.server.sign_in import Role, get_sign_in

# `whyrec app` passes its options through these, which also work for `streamlit run app.py`.
MODEL_FILE_VARIABLE = "WHYREC_MODEL"
DATASETS_VARIABLE = "WHYREC_DATASETS"
ALLOW_CHANGES_VARIABLE = "WHYREC_ALLOW_CHANGES"
PROXY_SIGN_IN_VARIABLE = "WHYREC_PROXY_SIGN_IN"
API_TOKENS_VARIABLE = "WHYREC_API_TOKENS"
_PROXY_HEADER_PREFIXES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


class Access(NamedTuple):
    may_change: bool
    """May upload, train, export, rename and delete."""
    is_local: bool
    """May name paths on the server."""
    datasets: frozenset[str] | None
    """The only visible datasets, as the operator named them; None for all."""


NO_ACCESS = Access(may_change=False, is_local=False, datasets=frozenset())


def is_loopback(address: str | None) -> bool:
    """Whether only this machine reaches `address`. None means every interface, or unknown."""
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def is_proxied(header_names: Iterable[str]) -> bool:
    return any(name.lower().startswith(_PROXY_HEADER_PREFIXES) for name in header_names)


def is_enabled(variable: str) -> bool:
    return os.environ.get(variable) == "1"


def _split_variable(variable: str) -> frozenset[str]:
    values = (value.strip() for value in os.environ.get(variable, "").split(","))
    return frozenset(filter(None, values))


def get_served_dataset_names() -> frozenset[str]:
    """Return the names given with `--dataset`."""
    return _split_variable(DATASETS_VARIABLE)


def get_api_tokens() -> frozenset[str]:
    sign_in = get_sign_in()
    return _split_variable(API_TOKENS_VARIABLE).union(sign_in.access.api_tokens if sign_in else ())


@cache
def get_shipped_fingerprints() -> dict[str, str]:
    """Return the fingerprint of each shipped dataset, by name."""
    from whyrec.store.run_index import scan_runs

    entries, _ = scan_runs()
    return {
        entry.metadata.dataset: entry.metadata.fingerprint for entry in entries if entry.is_shipped
    }


def resolve_access(
    address: str | None, header_names: Iterable[str] = (), claims: Mapping[str, Any] | None = None
) -> Access:
    """Return the access of a request to a server that listens on `address`.

    With sign-in, the ID token's `claims` alone decide. Without it, `--dataset` makes the app
    read-only on loopback too, since a proxy need not add any of its `header_names`.
    """
    if sign_in := get_sign_in():
        role = sign_in.get_role(claims or {})
        return get_role_access(role) if role else NO_ACCESS
    dataset_names = get_served_dataset_names()
    is_local = is_loopback(address) and not dataset_names and not is_proxied(header_names)
    if is_local or is_enabled(ALLOW_CHANGES_VARIABLE):
        return Access(may_change=True, is_local=is_local, datasets=None)
    datasets = dataset_names or frozenset(get_shipped_fingerprints())
    return Access(may_change=False, is_local=False, datasets=datasets)


def get_role_access(role: Role) -> Access:
    if role is Role.EDITOR:
        return Access(may_change=True, is_local=False, datasets=None)
    return Access(may_change=False, is_local=False, datasets=get_served_dataset_names() or None)
