"""Remembering a model in the config file."""

import os
import stat

import pytest

from selfmod.app.config_writing import remember_model
from selfmod.app.session import find_model
from selfmod.config import read_config
from selfmod.errors import SetupError
from selfmod.paths import config_file

OLD = 'base_url = "http://127.0.0.1:8"  # the attic\n'


@pytest.fixture
def file():
    config_file().parent.mkdir(parents=True)
    return config_file()


def test_a_new_file_is_private_and_holds_any_name():
    remember_model(name := 'openai:a"\nnotify = "b\\', "http://127.0.0.1:9/v1")
    config = read_config()
    assert (config.model, config.base_url, config.notify) == (name, "http://127.0.0.1:9/v1", None)
    assert stat.S_IMODE(config_file().stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "text",
    [
        "# mine\nspending_cap = 2  # dollars\n\n[prices.m]\ninput = 1\noutput = 2\n",
        "prices.m = { input = 1, output = 2 }\nspending_cap = 2",
        "\ufeff# mine\r\nspending_cap = 2\r\n[prices]\r\nm = { input = 1, output = 2 }\r\n",
    ],
)
def test_all_else_is_kept_with_the_link_and_the_mode(file, home, text):
    (target := home / "dotfile").write_bytes(text.encode())
    target.chmod(0o640)
    file.symlink_to(target)
    remember_model("openai:m", "http://127.0.0.1:9")
    config = read_config()
    assert (config.model, config.base_url) == ("openai:m", "http://127.0.0.1:9")
    assert config.spending_cap == 2 and config.prices["m"].output == 2
    assert set(text.lstrip("\ufeff").splitlines()) <= set(target.read_text().splitlines())
    assert file.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize(("newline", "written"), [("\r\n", "\r\n"), ("\r", "\n")])
def test_line_ends_are_not_mixed(file, newline, written):
    file.write_bytes(f"# mine{newline}spending_cap = 2{newline}".encode())
    remember_model("local", None)
    lines = file.read_bytes().decode().split(written)
    assert lines == ["# mine", "spending_cap = 2", 'model = "local"', ""]


def test_a_slip_in_a_name_does_not_reach_the_remembered_provider():
    remember_model("openai:m", "https://provider.invalid/v1")
    assert "your memory is sent here" in config_file().read_text()
    assert find_model("openai:other").info.destination == "provider.invalid"
    with pytest.raises(SetupError, match="no model called 'Local'"):
        find_model("Local")


def test_an_old_url_does_not_redirect_claude_and_is_not_lost(file):
    file.write_text(OLD)
    remember_model("claude-sonnet-5-6", None)
    assert find_model(None).info.destination == "127.0.0.1:9"  # ANTHROPIC_BASE_URL
    assert '# base_url was "http://127.0.0.1:8" # the attic' in file.read_text()


def test_the_embedded_model_leaves_the_url_to_other_names(file):
    file.write_text(OLD)
    remember_model("local", None)
    assert file.read_text() == f'{OLD}model = "local"\n'


def test_a_password_is_not_stored():
    with pytest.raises(SetupError, match="password"):
        remember_model("openai:m", "http://me:secret@127.0.0.1:9")
    assert not config_file().exists()


def test_a_read_only_file_is_left(file, monkeypatch):
    file.write_text(OLD)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write any file
    with pytest.raises(PermissionError):
        remember_model("local", None)
    assert file.read_text() == OLD
