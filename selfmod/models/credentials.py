"""What the anthropic SDK would find, worked out without the seconds it takes to import."""

import json
import os
from pathlib import Path

CLAUDE_URL = "https://api.anthropic.com"


def has_credentials() -> bool:
    return _has_key() or _has_federation() or _profile_file() is not None


def claude_url() -> str:
    return _variable("BASE_URL") or _profile_url() or CLAUDE_URL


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
