"""A sweep's settings file, and the trackers' tokens."""

import os
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder.files import TextFile

# PART: A sweep's settings file.

NAME = "sweep.toml"
FORMAT = 1
_WANTED = {str: "text in quotes", int: "a whole number, 0 or more", tuple: "a list of texts"}


@dataclass(frozen=True)
class Settings:
    source: str = ""
    checkout: str = ""
    protected_labels: tuple[str, ...] = ("security", "pinned", "keep-open")
    protected_authors: tuple[str, ...] = ()
    max_closes: int = 10
    max_closes_a_day: int = 50
    reviews_per_minute: int = 0

    @classmethod
    def read(cls, root: Path) -> "Settings":
        if not (path := root / NAME).exists():
            raise SetupError(f"{root} has no {NAME}. Start with `selfmod sweep init`.")
        try:
            table = tomllib.loads(text_of(path))
        except tomllib.TOMLDecodeError as error:
            raise SetupError(f"{path} is not TOML: {error}.") from error
        if table.pop("format", FORMAT) != FORMAT:
            raise SetupError(f"{path} is in a format that this selfmod does not know. Upgrade it.")
        kinds = {each.name: type(each.default) for each in fields(cls)}
        for key, value in table.items():
            if key not in kinds:
                raise SetupError(f"In {path}, `{key}` is none of {', '.join(kinds)}.")
            if isinstance(value, list) and all(isinstance(each, str) for each in value):
                value = table[key] = tuple(value)
            if type(value) is not kinds[key] or (isinstance(value, int) and value < 0):
                raise SetupError(f"In {path}, `{key}` must be {_WANTED[kinds[key]]}.")
        return cls(**table)


def text_of(path: Path | str, most: int = 1_000_000) -> str:
    """Of a file that a person may have saved."""
    try:
        with open(path, "rb") as stream:
            content = stream.read(min(os.fstat(stream.fileno()).st_size, most) + 1)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > most or (file := TextFile.of(content)) is None:
        raise SetupError(f"{path} must be text, of at most {most // 10**6} MB.")
    return file.text.replace("\r", "\n")


# PART: Trackers' tokens. Only a source gets them, and they are taken out of whatever is read or
# said.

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
