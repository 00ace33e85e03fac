"""The user's config file. Only `app/config_writing.py` writes it."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from selfmod.errors import SetupError
from selfmod.paths import config_file

FORMAT = 1
_HIGHEST_PRICE = 1_000_000


def _setting(must_be: str, default: object = None) -> Any:
    return field(default=default, metadata={"must be": must_be})


@dataclass(frozen=True)
class StatedPrice:
    """What the user says that a model costs, in dollars for a million tokens."""

    input: float
    output: float
    cached_input: float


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
    prices: dict[str, StatedPrice] = field(default_factory=dict)  # by the name after `--model`


def read_config() -> Config:
    """The file's settings, or the defaults if there is no file."""
    path = config_file()
    try:
        text = path.read_text(encoding="utf-8-sig")
        import tomllib

        table = tomllib.loads(text)
    except FileNotFoundError:
        return Config()
    except (OSError, ValueError) as error:
        cure = 'Mend it as UTF-8 TOML, with lines such as model = "local".'
        raise SetupError(f"Cannot read {path}: {error}. {cure}") from error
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
    if key == "prices":
        if not isinstance(value, dict):
            raise ValueError(f"`prices` must have a line for each model: {price_line('NAME')}")
        return {model: _stated_price(model, given) for model, given in value.items()}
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


def _stated_price(model: str, given: object) -> StatedPrice:
    """One entry of `prices`. Raises ValueError, which names the model and the cure."""
    subject, parts = f"the price of `{model}`", [part.name for part in fields(StatedPrice)]
    keys = [model, *given] if isinstance(given, dict) else [model]
    if misplaced := next((found.name for found in fields(Config) if found.name in keys), None):
        raise ValueError(f"`{misplaced}` stands below a [prices] heading; move it above that")
    if not isinstance(given, dict):
        raise ValueError(f"{subject} must be written as {price_line(model)}")
    for part, dollars in given.items():
        if isinstance(dollars, dict):
            raise ValueError(f"a name with a dot needs quotes: {price_line(f'{model}.{part}')}")
        if part not in parts:
            raise ValueError(f"{subject} cannot have `{part}`; its parts are {', '.join(parts)}")
        if type(dollars) not in (int, float) or not 0 <= dollars <= _HIGHEST_PRICE:
            raise ValueError(
                f"`{part}` in {subject} must be a number from 0 to {_HIGHEST_PRICE:,}, "
                "with no quotes: the dollars for a million tokens"
            )
    if not given.keys() >= {"input", "output"}:
        raise ValueError(f"{subject} needs both `input` and `output`")
    price = StatedPrice(**{"cached_input": given["input"], **given})
    if price.cached_input > price.input:
        raise ValueError(f"`cached_input` in {subject} cannot be more than `input`")
    return price


def price_line(model: str) -> str:
    """The line that states a model's price. It has no heading, which would take in later lines."""
    name = json.dumps(model, ensure_ascii=False)
    return f"prices.{name} = {{ input = DOLLARS, output = DOLLARS }}"
