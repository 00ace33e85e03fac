"""Where a request to a model server goes, and with whose key.

Claude's address and credentials are found as the anthropic SDK finds them, but without the seconds
that it takes to import.
"""

import ipaddress
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from selfmod.errors import SetupError

CLAUDE_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com/v1"
PLACEHOLDER_KEY = "no-key"
KEY_VARIABLES = ("SELFMOD_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY")


class MissingKey(SetupError):
    """A provider's key is not set. `variable` is where it belongs."""

    def __init__(self, message: str, variable: str) -> None:
        super().__init__(message)
        self.variable = variable


@dataclass(frozen=True)
class Endpoint:
    """A server. It gets the user's credentials for its `provider`, or else SELFMOD_API_KEY."""

    url: str = field(repr=False)  # may hold a password
    host: str
    loopback: bool
    protocol: Literal["Messages", "chat-completions"] = "Messages"
    provider: Literal["Claude", "OpenAI", ""] = ""

    @property
    def is_self_run(self) -> bool:
        """Whether it looks like the user's own server, and not a company's."""
        return not self.provider and (self.loopback or self.url.lower().startswith("http:"))

    @property
    def silence_seconds(self) -> float:
        """How long it may send nothing. A processor takes minutes to read a long prompt."""
        return 1_200.0 if self.is_self_run else 300.0

    @property
    def key_variable(self) -> str:
        """The environment variable that holds its key."""
        if self.provider != "Claude":
            return "OPENAI_API_KEY" if self.provider else "SELFMOD_API_KEY"
        by_token = _variable("AUTH_TOKEN") and not _variable("API_KEY")
        return "ANTHROPIC_AUTH_TOKEN" if by_token else "ANTHROPIC_API_KEY"

    @property
    def has_key(self) -> bool:
        return self.provider == "Claude" or bool(os.environ.get(self.key_variable))

    def key(self) -> str:
        """What `key_variable` holds, or a placeholder. Raises SetupError if it cannot be a key."""
        key = os.environ.get(self.key_variable, "")
        if not (key.isascii() and key.isprintable() and key == key.strip()):
            raise SetupError(
                f"{self.key_variable} holds a space, a line break or another character "
                "that no key has; copy the key again."
            )
        return key or PLACEHOLDER_KEY


def claude_endpoint() -> Endpoint:
    if not has_credentials():
        raise MissingKey(
            "There are no Claude credentials: set ANTHROPIC_API_KEY, "
            "or pass `--model local` to run an open model on this machine.",
            "ANTHROPIC_API_KEY",
        )
    url = _variable("BASE_URL") or _profile_url() or CLAUDE_URL
    endpoint = _parse(url, "ANTHROPIC_BASE_URL (or the profile's base_url)")
    return replace(endpoint, provider="Claude")


def messages_endpoint(url: str) -> Endpoint:
    """A Messages server that the user gave by URL, which never gets Anthropic credentials."""
    # Servers advertise their address with /v1, which the SDK adds itself.
    return _parse(url.rstrip("/").removesuffix("/v1"), "The base URL")


def completions_endpoint(url: str | None) -> Endpoint:
    """A chat-completions server: at this URL, or else at OPENAI_BASE_URL, or else OpenAI's."""
    origin = "The base URL" if url else "OPENAI_BASE_URL"
    url = url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    endpoint = _parse(url.rstrip("/").removesuffix("/chat/completions"), origin)
    parts = urlsplit(endpoint.url)
    url = endpoint.url if parts.path else f"{endpoint.url}/v1"
    endpoint = replace(endpoint, url=url, protocol="chat-completions")
    if not (
        is_openai_host(parts.hostname or "")
        and parts.scheme == "https"
        and parts.port in (None, 443)
    ):
        return endpoint
    endpoint = replace(endpoint, provider="OpenAI")
    if not endpoint.has_key:
        raise MissingKey(
            "There is no OpenAI key: set OPENAI_API_KEY, or give --base-url for another server.",
            endpoint.key_variable,
        )
    return endpoint


def _parse(url: str, origin: str) -> Endpoint:
    malformed = SetupError(
        f"{origin} is malformed; give http://HOST[:PORT] or https://HOST[:PORT], "
        "such as http://localhost:11434."
    )
    try:
        parts = urlsplit(url)
        name, _ = parts.hostname, parts.port
    except ValueError:
        raise malformed from None
    # URL parsers disagree about these, and the host shown must be the host reached.
    ambiguous = not url.isprintable() or any(mark in url for mark in " \\?#")
    if parts.scheme not in ("http", "https") or not name or ambiguous:
        raise malformed
    return Endpoint(url, parts.netloc.rpartition("@")[2], is_loopback(name))


def is_openai_host(name: str) -> bool:
    return f".{name}".endswith(".api.openai.com")  # its regions have subdomains


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def without_secrets(text: str) -> str:
    """The text with each key replaced by the name of its variable."""
    for name in KEY_VARIABLES:
        # Hiding a one-letter placeholder would garble the text and protect nothing.
        if len(secret := os.environ.get(name, "").strip()) >= 6:
            text = text.replace(secret, f"${name}")
    return text


def has_credentials() -> bool:
    """Whether the SDK would find a key, a federated identity or a profile for Claude."""
    return _has_key() or _has_federation() or _profile_file() is not None


def _variable(name: str) -> str:
    return os.environ.get(f"ANTHROPIC_{name}", "")


def _has_key() -> bool:
    return bool(_variable("API_KEY") or _variable("AUTH_TOKEN"))


def _has_federation() -> bool:
    token = _variable("IDENTITY_TOKEN") or _variable("IDENTITY_TOKEN_FILE")
    return bool(token and _variable("FEDERATION_RULE_ID") and _variable("ORGANIZATION_ID"))


def _profile_file() -> Path | None:
    """The profile in force. One that the user named counts even if it is missing."""
    if _has_key() or (_has_federation() and not _variable("PROFILE")):
        return None
    folder = Path(_variable("CONFIG_DIR") or os.path.expanduser("~/.config/anthropic"))
    named = _variable("PROFILE") or _read(folder / "active_config").strip()
    file = folder / "configs" / f"{named or 'default'}.json"
    return file if named or os.path.isfile(file) else None


def _profile_url() -> str | None:
    if (file := _profile_file()) is None:
        return None
    try:
        url = json.loads(_read(file))["base_url"]
    except (ValueError, LookupError, TypeError):
        return None
    return str(url) if url else None


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except (OSError, ValueError):
        return ""
