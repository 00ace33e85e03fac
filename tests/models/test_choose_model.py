"""Which back end the flags, the environment and the config select."""

import json
import subprocess
import sys

import pytest

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.choose import NoModel, choose_model

URL = "http://127.0.0.1:11434"
FEDERATION = {"FEDERATION_RULE_ID": "rule", "ORGANIZATION_ID": "org"}


def info(name=None, base_url=None, **config):
    return choose_model(name, base_url, Config(**config)).info


@pytest.fixture
def no_credentials(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")


def write_profile(folder, name, **settings):
    (folder / "configs").mkdir(parents=True)
    (folder / "configs" / f"{name}.json").write_text(json.dumps(settings))


def test_argument_then_variable_then_config_then_claude(monkeypatch):
    assert info().name == "claude-sonnet-5-6"
    assert info(model="cmd:config").name == "cmd:config"
    monkeypatch.setenv("SELFMOD_MODEL", "cmd:variable")
    assert info(model="cmd:config").name == "cmd:variable"
    assert info("cmd:argument", model="cmd:config").name == "cmd:argument"


def test_with_nothing_both_ways_are_named(no_credentials):
    with pytest.raises(NoModel, match=r"(?s)ANTHROPIC_API_KEY.*openai:NAME.*--model local"):
        info()
    with pytest.raises(SetupError, match="no Claude credentials"):
        info("claude-opus-5-6")
    with pytest.raises(SetupError, match="add --model"):
        info(base_url=URL)


@pytest.mark.parametrize(
    "variables",
    [
        {"AUTH_TOKEN": "token"},
        {"PROFILE": "work"},
        {**FEDERATION, "IDENTITY_TOKEN": "token"},
        {**FEDERATION, "IDENTITY_TOKEN_FILE": "token.txt"},
    ],
)
def test_credentials_in_variables(no_credentials, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
    assert info().name == "claude-sonnet-5-6"


def test_partial_credentials_are_none(monkeypatch, home):
    for name, value in {**FEDERATION, "API_KEY": ""}.items():
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
    write_profile(home / ".config/anthropic", "not-active")
    with pytest.raises(NoModel):
        info()


def test_default_profile_on_disk(no_credentials, monkeypatch, home):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    write_profile(home / ".config/anthropic", "default")
    assert info().destination == "api.anthropic.com"


def test_active_profile_sets_the_destination(no_credentials, monkeypatch, tmp_path):
    write_profile(tmp_path, "work", base_url="https://gateway.example")
    (tmp_path / "active_config").write_text("work\n")
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    assert info().destination == "127.0.0.1:9"
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert info().destination == "gateway.example"


def test_claude_behind_a_loopback_relay_is_not_local():
    assert (info().destination, info().stays_local) == ("127.0.0.1:9", False)


@pytest.mark.parametrize(
    ("name", "configured", "destination"),
    [
        (None, "qwen", "127.0.0.1:11434"),
        ("llama", "qwen", "127.0.0.1:11434"),
        (None, "claude-proxied", "127.0.0.1:11434"),
        ("claude-opus-5-6", "qwen", "127.0.0.1:9"),
        (None, None, "127.0.0.1:9"),
        ("local", "qwen", "this machine"),
    ],
)
def test_where_the_configured_url_applies(name, configured, destination):
    config = Config(model=configured, base_url=URL)
    assert choose_model(name, None, config).info.destination == destination


@pytest.mark.parametrize(
    ("url", "destination", "local"),
    [
        ("http://localhost:1234/v1", "localhost:1234", True),
        ("http://[::1]:80", "[::1]:80", True),
        ("https://localhost.example", "localhost.example", False),
        ("http://127.0.0.1:secret@far.example", "far.example", False),
        ("http://192.168.1.2", "192.168.1.2", False),
    ],
)
def test_only_loopback_stays_local(url, destination, local):
    chosen = info("qwen", url)
    assert (chosen.destination, chosen.stays_local) == (destination, local)


@pytest.mark.parametrize(
    ("name", "url", "message"),
    [
        ("gpt", None, "claude-NAME, openai:NAME, local, hf:REPO, gguf:FILE, cmd:COMMAND"),
        ("qwen", "localhost:11434", "malformed"),
        ("qwen", "http://", "malformed"),
        ("qwen", "http://host:port", "malformed"),
        ("qwen", "http://[::1", "malformed"),
        ("qwen", "http://far.example\\@localhost", "malformed"),
        ("local", URL, "drop --base-url"),
        ("cmd:", None, "needs a command"),
        ("cmd:echo 'open", None, "quotes"),
        ("hf:../../etc", None, "names no repository"),
        ("gguf:missing.gguf", None, "no file"),
    ],
)
def test_bad_choices(name, url, message):
    with pytest.raises(SetupError, match=message):
        info(name, url)


@pytest.mark.parametrize(
    ("name", "window", "sizes"),
    [
        ("claude-sonnet-5-6", None, (1_000_000, 32_000, 24_000)),
        ("claude-haiku-4-5", None, (200_000, 32_000, 24_000)),
        ("cmd:cat", None, (32_000, 8_000, 7_040)),
        ("cmd:cat", 4_000, (4_000, 1_000, 880)),
        ("local", None, (12_288, 1_500, 2_400)),
        ("local", 16_000, (16_000, 1_500, 2_400)),
    ],
)
def test_sizes(name, window, sizes):
    chosen = info(name, context_tokens=window)
    assert (chosen.context_tokens, chosen.reply_tokens, chosen.program_tokens) == sizes


def test_making_a_model_imports_nothing_heavy():
    code = (
        "import sys\n"
        "from selfmod.config import Config\n"
        "from selfmod.models.choose import choose_model\n"
        "for name in (None, 'local', 'cmd:cat'): choose_model(name, None, Config())\n"
        "import selfmod.models.attachments\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "selfmod.models.server.model" in loaded
    assert not loaded & {"anthropic", "httpx2", "huggingface_hub", "numpy", "xllamacpp", "ssl"}
    assert not loaded & {"PIL", "pypdf"}
