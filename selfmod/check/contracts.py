"""What a spec's front matter promises: the fields it expects and returns, and what it modifies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from selfmod.check.document import Document
from selfmod.check.patterns import covers, dated, escapes, paths_in
from selfmod.text import shorten

__all__ = ["Contract", "contract_of", "covers", "fields_in", "missing_fields"]

_NOTHING = re.compile(r"(?:|none|nothing|no files?|n/a|read-only)(?: *\(.*\))?\.?", re.IGNORECASE)
_FIELD = re.compile(r"`?([^\W\d][\w-]*)`?(\?)?(?:\s*(?:[:(=]|\s[-\u2013\u2014]\s).*)?", re.DOTALL)
_OPTIONAL = re.compile(r"(?<!not )\boptional\b|\bdefault", re.IGNORECASE)
_GIVEN = re.compile(
    r"""(?:^|\\n|[,;{(]|[.:]\s)[ \t>*`"'-]{0,12}([^\W\d][\w-]*)[*`"']{0,3} ?:(?!//)"""
    r"|(?<![\w-])([^\W\d][\w-]*) ?=(?!=)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Contract:
    """`expects` and `returns` hold the required fields. `modifies` is None where it is not stated.

    `accepted` and `offered` add the optional fields, and are None unless every field is named.
    """

    expects: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    modifies: tuple[str, ...] | None = None
    problems: tuple[str, ...] = ()
    accepted: tuple[str, ...] | None = None
    offered: tuple[str, ...] | None = None


def contract_of(document: Document) -> Contract:
    nested = document.front_matter.get("contract")
    stated = nested if isinstance(nested, Mapping) else document.front_matter
    problems: list[str] = []
    expects, accepted = _fields(stated, "expects", problems)
    returns, offered = _fields(stated, "returns", problems)
    modifies = _patterns(stated["modifies"], problems) if "modifies" in stated else None
    return Contract(expects, returns, modifies, tuple(problems), accepted, offered)


def fields_in(text: str) -> list[str]:
    """The names given as `name: value`, `name=value` or a JSON key."""
    return list(dict.fromkeys(found[1] or found[2] for found in _GIVEN.finditer(text)))


def missing_fields(names: Iterable[str], text: str) -> list[str]:
    return strangers(names, fields_in(text))


def strangers(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """The names that are not known, whatever their case, and with `-` the same as `_`."""
    plain = {name.lower().replace("-", "_") for name in known}
    return [name for name in names if name.lower().replace("-", "_") not in plain]


def _fields(
    stated: Mapping[str, object], key: str, problems: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    if key not in stated:
        return (), None
    entries = _entries(stated[key])
    if entries is None:
        problems.append(f"`{key}` is not a list of field names, a mapping or a sentence.")
        return (), None
    named = [found for entry in entries if (found := _FIELD.fullmatch(entry.strip()))]
    complete = len(named) == len(entries)
    if isinstance(stated[key], str) and not complete:
        return (), None
    required = (each[1] for each in named if not each[2] and not _OPTIONAL.search(each[0]))
    return tuple(required), tuple(each[1] for each in named) if complete else None


def _entries(value: object, nested: bool = False) -> list[str] | None:
    """Each field as `name` or `name: description`."""
    if isinstance(value, str) and nested:
        return [value]
    if value is None or isinstance(value, str):
        text = (value or "").strip()
        return [] if _NOTHING.fullmatch(text) else re.split(r",(?![^()]{0,200}\))|\n", text)
    if isinstance(value, Mapping):
        if nested and len(value) > 1 and isinstance(value.get("name"), str):
            return [f"{value['name']}: {_described(value)}"]
        return [f"{name}: {_described(about)}" for name, about in value.items()]
    if isinstance(value, list) and not nested:
        parts = [_entries(item, nested=True) for item in value]
        return None if None in parts else [entry for part in parts for entry in part or ()]
    return None


def _described(about: object) -> str:
    if isinstance(about, Mapping):
        optional = about.get("required") is False or about.get("optional") or "default" in about
        return "optional" if optional else ""
    return about if isinstance(about, str) else ""


def _patterns(value: object, problems: list[str]) -> tuple[str, ...]:
    """What cannot be understood allows nothing."""
    patterns: list[str] = []
    for item in value if isinstance(value, list | Mapping) else [value]:
        entry = next(iter(item), None) if isinstance(item, Mapping) else item
        if entry is None or entry is False:
            continue
        if not isinstance(entry, str):
            problems.append("`modifies` holds something that is not a path.")
        elif not _NOTHING.fullmatch(entry := dated(entry.strip())):
            for pattern in _written(entry):
                if fault := _fault(pattern):
                    problems.append(f"`{shorten(pattern, 80)}` in `modifies` {fault}.")
                else:
                    patterns.append(pattern.removeprefix("./"))
    return tuple(patterns)


def _written(entry: str) -> list[str]:
    if not re.search(r"[\s`]", entry) or re.fullmatch(r"[\w-]+/[^,.`(]*\.\w+", entry):
        return [entry]
    return paths_in(entry) or [entry]


def _fault(pattern: str) -> str:
    if escapes(pattern):
        return "leads outside the workspace"
    if ".git" in pattern.split("/"):
        return "is inside .git"
    if "\\" in pattern or any(pattern.count(a) != pattern.count(b) for a, b in ("[]", "{}", "<>")):
        return "is not a well-formed pattern"
    return ""
