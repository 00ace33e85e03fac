"""A review's reply: found among its words, and checked against the schema."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from selfmod.errors import BadReply, SetupError
from selfmod.text import shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

SCHEMA = "decision-schema.json"
_OWN_SCHEMA = Path(__file__).with_name("layout") / SCHEMA
_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_OBJECT = re.compile(r'\{\s*"')
_MOST_TRIES = 200


@dataclass(frozen=True)
class Decision:
    decision: Literal["keep_open", "proposed_close"]
    confidence: Literal["high", "medium", "low"]
    reason: str
    evidence: tuple[tuple[str, str], ...]  # each source with its quote
    comment: str

    @classmethod
    def of(cls, reply: dict[str, Any]) -> "Decision":
        """Raises Unusable. The sweep's own fields hold, however the user has changed the schema."""
        require_valid(reply, _own_validator())
        evidence = tuple((each["source"], each["quote"]) for each in reply["evidence"])
        return cls(
            reply["decision"], reply["confidence"], reply["reason"], evidence, reply["comment"]
        )

    @property
    def is_a_sure_close(self) -> bool:
        return (self.decision, self.confidence) == ("proposed_close", "high")


def json_in(text: str) -> dict[str, Any]:
    text = _THINKING.sub("", text.encode(errors="backslashreplace").decode())
    found: list[dict[str, Any]] = []
    decoder, position, problem = json.JSONDecoder(strict=False), 0, "The reply has no JSON object."
    for _ in range(_MOST_TRIES):
        if not (start := _OBJECT.search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, start.start())
            found += [value] * (
                value not in found and bool({"decision", "search", "read"} & {*value})
            )
        except (ValueError, RecursionError) as error:
            position, problem = start.end(), f"The JSON is broken: {error}."
    if len(found) != 1:
        cause = "The reply has several JSON objects." if found else problem
        raise BadReply(f"{cause} Reply with just one: a decision, a search or a read.")
    return found[0]


@lru_cache(maxsize=4)
def validator(schema: str) -> "Validator":
    """It fetches no `$ref` from anywhere."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        if not isinstance(parsed := json.loads(schema), dict):
            raise ValueError("it is not an object")
        kind = validator_for(parsed, default=Draft202012Validator)
        kind.check_schema(parsed)
    except (ValueError, SchemaError) as error:
        raise SetupError(f"{SCHEMA} is broken: {str(error).partition(chr(10))[0]}") from error
    return kind(parsed, registry=Registry())


@lru_cache(maxsize=1)
def _own_validator() -> "Validator":
    return validator(_OWN_SCHEMA.read_text(encoding="utf-8"))


def require_valid(reply: dict[str, Any], users: "Validator") -> None:
    from referencing.exceptions import Unresolvable

    try:
        errors = [*users.iter_errors(reply)] or [*_own_validator().iter_errors(reply)]
    except Unresolvable as error:
        raise SetupError(f"{SCHEMA} refers to {error.ref}, which is not in it.") from error
    if faults := [f"{each.json_path}: {shorten(each.message, 200)}." for each in errors[:5]]:
        raise BadReply(f"That does not fit the schema. {' '.join(faults)}")
