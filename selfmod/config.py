"""The user's config file. selfmod reads it and never writes it."""

import tomllib
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from selfmod.errors import SetupError
from selfmod.paths import config_file

FORMAT = 1


def _setting(must_be: str, default: object = None) -> Any:
    return field(default=default, metadata={"must be": must_be})


@dataclass(frozen=True)
class Config:
    """The settings. A field is a key of the file, with the words for a wrong value's error."""

    format: int = _setting("a whole number above 0", FORMAT)
    model: str | None = _setting("text in quotes")
    base_url: str | None = _setting("text in quotes")
    context_tokens: int | None = _setting("a whole number above 0")
    prompt: Literal["full", "small"] | None = _setting('"full" or "small"')
    spending_cap: float | None = _setting("a number of dollars above 0")
    notify: str | None = _setting("a command in quotes")


def read_config() -> Config:
    """The file's settings, or the defaults if there is no file."""
    path = config_file()
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read {path}: {error}. Mend it as UTF-8 TOML.") from error
    try:
        return Config(**{key: _decoded(key, value) for key, value in table.items()})
    except ValueError as error:
        raise SetupError(f"In {path}: {error}.") from None


def _decoded(key: str, value: object) -> Any:
    """The value as its setting's type. Raises ValueError, which names the key and the cure."""
    import msgspec

    settings = {setting.name: setting for setting in fields(Config)}
    if key not in settings:
        raise ValueError(f"`{key}` is not a setting; the settings are {', '.join(settings)}")
    wrong = ValueError(f"`{key}` must be {settings[key].metadata['must be']}")
    try:
        decoded = msgspec.convert(value, settings[key].type)
    except msgspec.ValidationError:
        raise wrong from None
    if isinstance(decoded, int | float) and not decoded > 0:
        raise wrong
    if key == "format" and decoded > FORMAT:
        raise ValueError(f"format {decoded} is newer than this selfmod; upgrade selfmod")
    return decoded
