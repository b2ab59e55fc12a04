"""The sign-in file, roles, and the options that are refused at start-up."""

import os
import runpy
from unittest import mock

import pytest

import whyrec
from tests import samples
from tests.sign_in_file import EDITOR, VIEWER, write_sign_in_file
from whyrec.cli import main
from whyrec.server.access import NO_ACCESS, Access, resolve_access
from whyrec.server.sign_in import Role, get_sign_in

APP_URL = "https://recs.example.org/whyrec/"


@pytest.fixture
def sign_in_path(tmp_path):
    return write_sign_in_file(tmp_path, APP_URL)


@pytest.fixture
def start_app(monkeypatch, capsys):
    """Run `whyrec app` with Streamlit mocked, so that nothing listens. Return its error output."""
    run_module = mock.Mock()
    monkeypatch.setattr(runpy, "run_module", run_module)
    monkeypatch.setattr("sys.argv", [])

    def start(*arguments):
        run_module.reset_mock()
        with mock.patch.dict(os.environ):
            exit_status = main(["app", *map(str, arguments)])
        assert run_module.called == (exit_status == 0)
        return capsys.readouterr().err

    return start


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"email": "Ana@Example.ORG", "email_verified": True}, Role.EDITOR),
        ({"email": VIEWER}, Role.VIEWER),
        ({"email": "guest@partner.example"}, Role.VIEWER),
        ({"email": "other@partner.example"}, None),
        ({"email": EDITOR, "email_verified": False}, None),
        ({"email": EDITOR, "email_verified": "false"}, None),
        ({"email": "eve@notexample.org"}, None),
        ({"email": "eve@sub.example.org"}, None),
        ({"email": "eve@example.org.example.net"}, None),
        ({"email": "eve@example.net@example.org"}, None),
        ({"email": "example.org"}, None),
        ({"email": [EDITOR]}, None),
        ({"sub": EDITOR}, None),
    ],
)
def test_role_follows_verified_address_or_domain(monkeypatch, sign_in_path, claims, role):
    monkeypatch.setenv("WHYREC_SIGN_IN", str(sign_in_path))
    assert get_sign_in().get_role(claims) == role


def test_sign_in_decides_access_on_loopback_too(monkeypatch, sign_in_path):
    monkeypatch.setenv("WHYREC_SIGN_IN", str(sign_in_path))
    assert resolve_access("127.0.0.1") == NO_ACCESS
    assert resolve_access("127.0.0.1", (), {"email": VIEWER}) == Access(False, False, None)
    monkeypatch.setenv("WHYREC_DATASETS", "shop")
    assert resolve_access("127.0.0.1", (), {"email": VIEWER}) == Access(False, False, {"shop"})
    assert resolve_access("127.0.0.1", (), {"email": EDITOR}) == Access(True, False, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("viewers", "viewer", "access.viewer: Extra inputs"),
        ('"example.org"', '"*"', "access.viewers.0"),
        ("a-cookie-secret-for-the-tests", "hunter2", "auth.cookie_secret"),
        ("oauth2callback", "callback", "auth.redirect_uri"),
        ("client_id", "client", "auth.client_id: Field required"),
        ("[access]", "[access", "Could not read the sign-in file"),
    ],
)
def test_invalid_file_stops_start_without_printing_secrets(
    start_app, sign_in_path, old, new, message
):
    sign_in_path.write_text(sign_in_path.read_text().replace(old, new))
    error_output = start_app("--sign-in", sign_in_path)
    assert message in error_output and error_output.count("\n") == 1
    assert "hunter2" not in error_output


def test_conflicting_options_stop_start(start_app, sign_in_path, monkeypatch):
    assert "--allow-changes cannot" in start_app("--sign-in", sign_in_path, "--allow-changes")
    assert "base path 'whyrec'" in start_app("--sign-in", sign_in_path, "--base-path", "other")
    assert "Could not read" in start_app("--sign-in", sign_in_path.with_name("missing.toml"))
    assert "needs the name" in start_app("--dataset", "")
    monkeypatch.setenv("WHYREC_API_TOKENS", "short")
    assert "at least 16 characters" in start_app()


def test_private_data_off_loopback_needs_sign_in(start_app, sign_in_path, home, tmp_path):
    run = whyrec.train(samples.make_shop("shop"), "popularity")
    model_file = tmp_path / "model.py"
    model_file.write_text(f"import whyrec\nrun = whyrec.load_run({run.id!r})\n")
    public = ["--address", "0.0.0.0"]
    assert not start_app(*public) and not start_app(*public, "--dataset", "groceries")
    assert not start_app(*public, "--dataset", "shop", "--sign-in", sign_in_path)
    for options in (
        ["--dataset", "shop"],
        ["--dataset", "groceries@all"],
        ["--allow-changes"],
        ["--model", model_file],
    ):
        assert "Add --sign-in FILE" in start_app(*public, *options)
        assert not start_app(*public, *options, "--proxy-sign-in")
        assert not start_app(*options)
