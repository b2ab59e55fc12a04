"""Refuses, before the server starts, options that would expose private data by accident."""

import os

from whyrec.errors import WhyRecError
from whyrec.server import access
from whyrec.server.sign_in import MIN_SECRET_LENGTH, get_sign_in


def validate_deployment(address: str | None, base_path: str) -> None:
    """Check the `WHYREC_…` variables for a server on `address`, which is None if unknown."""
    if dataset_names := access.get_served_dataset_names():
        from whyrec.store.served import resolve_served_versions

        resolve_served_versions(dataset_names)
    if any(len(token) < MIN_SECRET_LENGTH for token in access.get_api_tokens()):
        raise WhyRecError(
            f"{access.API_TOKENS_VARIABLE}: a token needs at least {MIN_SECRET_LENGTH} characters."
        )
    if sign_in := get_sign_in():
        if access.is_enabled(access.ALLOW_CHANGES_VARIABLE):
            raise WhyRecError(
                "--allow-changes cannot be used with --sign-in; list editors in its file."
            )
        if sign_in.base_path != base_path.strip("/"):
            raise WhyRecError(
                f"The redirect_uri of the sign-in file has the base path {sign_in.base_path!r}, "
                f"and --base-path is {base_path.strip('/')!r}; they must be equal."
            )
        return
    if access.is_loopback(address) or access.is_enabled(access.PROXY_SIGN_IN_VARIABLE):
        return
    if option := _find_private_option():
        raise WhyRecError(
            f"{option} would show private data to whoever reaches {address or 'the server'}. Add "
            "--sign-in FILE (WHYREC_SIGN_IN), or --proxy-sign-in (WHYREC_PROXY_SIGN_IN=1) if a "
            "proxy signs people in."
        )


def _find_private_option() -> str | None:
    """Return an option that serves more than the shipped data, if there is one."""
    if access.is_enabled(access.ALLOW_CHANGES_VARIABLE):
        return "--allow-changes"
    for name in sorted(access.get_served_dataset_names()):
        from whyrec.store.served import resolve_served_versions

        if resolve_served_versions(frozenset({name})) - access.get_shipped_fingerprints().items():
            return f"--dataset {name}"
    if model_file := os.environ.get(access.MODEL_FILE_VARIABLE):
        from whyrec.wrapping import load_run_from_script

        fingerprint = load_run_from_script(model_file).data.fingerprint
        if fingerprint not in access.get_shipped_fingerprints().values():
            return f"--model {model_file}"
    return None
