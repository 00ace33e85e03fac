"""Trackers' tokens. Only a source gets them, and they are taken out of whatever is read or said."""

import os

_NAMES = "GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN"
_KEYS = "SELFMOD_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "TEMPORAL_API_KEY"
_SHORTEST = 6  # hiding a shorter one would garble text and protect nothing


class TrackerTokens:
    def __init__(self) -> None:
        """They leave the environment, so that no model's command inherits one."""
        self._held = {name: os.environ.pop(name).strip() for name in _NAMES if name in os.environ}
        secrets = {**self._held, **{name: os.environ.get(name, "").strip() for name in _KEYS}}
        self._hidden = {value: name for name, value in secrets.items() if len(value) >= _SHORTEST}

    def close(self) -> None:
        os.environ.update(self._held)

    def of(self, *names: str) -> str:
        return next(filter(None, map(self._held.get, names)), "")

    def scrub(self, text: str) -> str:
        for secret, name in self._hidden.items():
            text = text.replace(secret, f"${name}")
        return text
