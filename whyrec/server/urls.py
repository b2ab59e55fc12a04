"""The app's paths under `--base-path`, which Streamlit applies only to its own routes."""

from streamlit import config

API_ROUTE = "api/v1"


def get_app_path(route: str = "") -> str:
    """Return the absolute path of `route`, such as /whyrec/media for "media"."""
    base_path = config.get_option("server.baseUrlPath").strip("/")
    return f"/{base_path}/{route}" if base_path else f"/{route}"
