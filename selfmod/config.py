"""The user's config file. selfmod reads it and never writes it."""

import tomllib
from dataclasses import dataclass
from typing import Any, Literal

from selfmod.errors import SetupError
from selfmod.paths import config_file

FORMAT = 1
_KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    "format": ((int,), "a whole number above 0"),
    "model": ((str,), "text in quotes"),
    "base_url": ((str,), "text in quotes"),
    "context_tokens": ((int,), "a whole number above 0"),
    "prompt": ((str,), '"full" or "small"'),
    "spending_cap": ((int, float), "a number of dollars above 0"),
}


@dataclass(frozen=True)
class Config:
    model: str | None = None
    base_url: str | None = None
    context_tokens: int | None = None
    spending_cap: float | None = None
    prompt: Literal["full", "small"] | None = None


def read_config() -> Config:
    path = config_file()
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read {path}: {error}. Mend it as UTF-8 TOML.") from error
    for key, value in table.items():
        if problem := _problem(key, value):
            raise SetupError(f"In {path}: {problem}.")
    table.pop("format", None)
    return Config(**table)


def _problem(key: str, value: Any) -> str | None:
    if key not in _KEYS:
        return f"`{key}` is not a setting; the settings are {', '.join(_KEYS)}"
    types, wanted = _KEYS[key]
    is_wrong = type(value) not in types or (not isinstance(value, str) and not value > 0)
    if is_wrong or (key == "prompt" and value not in ("full", "small")):
        return f"`{key}` must be {wanted}"
    if key == "format" and value > FORMAT:
        return f"format {value} is newer than this selfmod; upgrade selfmod"
    return None
