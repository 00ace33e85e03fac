"""What passes between a sweep and a reviewer. It is all plain data, so they may be far apart.

The sweep sends a `ReviewRequest`, answers each `Question`, and gets a `ReviewResponse`, which
holds the model's `Decision`. protocol.txt tells the model its part.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from selfmod.errors import BadReply, SetupError
from selfmod.models.command import WorkingFolder
from selfmod.state.spending import Reservation
from selfmod.text import shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

SCHEMA = "decision-schema.json"
_OWN_SCHEMA = Path(__file__).with_name("layout") / SCHEMA
_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_OBJECT = re.compile(r'\{\s*"')
_MOST_TRIES = 200


@dataclass(frozen=True)
class ReviewRequest:
    """One item for one model to review."""

    model: str  # its key
    system: str
    opening: str
    text: str  # the item's, which is cut to fit the model
    schema: str
    retries: int
    local_only: frozenset[str] = frozenset()  # the names of the marked texts among these


@dataclass(frozen=True)
class ReviewResponse:
    """What came of a request: a `reply`, which is the decision as JSON, or an `error`."""

    model: str
    reply: str = ""
    saw_all: bool = True
    cost: float = 0.0
    error: str = ""
    fault: Literal["", "item", "model", "cap"] = ""  # what the error is due to
    tokens: int | None = None  # of the calls with no known price; an older worker does not say


@dataclass(frozen=True)
class Quote:
    """Words that a model says are in a source: "item", another item's id, or a file's path."""

    source: str
    quote: str


@dataclass(frozen=True)
class Decision:
    """What a model says about an item. Nothing in it has been checked but its form."""

    decision: Literal["keep_open", "proposed_close"]
    confidence: Literal["high", "medium", "low"]
    reason: str
    evidence: tuple[Quote, ...]
    comment: str

    @classmethod
    def of(cls, reply: dict[str, Any]) -> "Decision":
        """The decision in a reply, however the user has changed the schema. Raises BadReply."""
        require_valid(reply, _own_validator())
        evidence = tuple(Quote(given["source"], given["quote"]) for given in reply["evidence"])
        return cls(
            reply["decision"], reply["confidence"], reply["reason"], evidence, reply["comment"]
        )

    @property
    def is_a_sure_close(self) -> bool:
        return (self.decision, self.confidence) == ("proposed_close", "high")


@dataclass(frozen=True)
class Search:
    """Asks for the items and the lines of files that have these words."""

    search: str


@dataclass(frozen=True)
class Read:
    """Asks for another item, or for a file around a line."""

    read: str
    line: int = 0


@dataclass(frozen=True)
class Verify:
    """Asks what is wrong with the evidence for a close. The answer is empty if nothing is."""

    verify: Decision


@dataclass(frozen=True)
class Afford:
    """Asks to make a call that may cost so many dollars. The answer is empty, or says why not."""

    afford: float | None
    tokens: int = 8_000  # in its prompt; the default stands in where an older worker does not say


@dataclass(frozen=True)
class Excerpt:
    """Text for a reviewer, with the names of the local-only texts that it draws on."""

    text: str
    local_only: frozenset[str] = frozenset()


Question = Search | Read | Verify | Afford
Channel = Callable[[Question], Excerpt]  # a reviewer's only way out


class Reviewers(Protocol):
    """The models that review, in this process or on workers."""

    @property
    def stays_local(self) -> bool:
        """Whether all that they are given stays on this machine."""

    def works_in_a_folder(self, model: str) -> bool:
        """Whether the model is a command on this machine, which can use a copy of the checkout."""

    def review(
        self,
        request: ReviewRequest,
        channel: Channel,
        reservation: Reservation,
        folder: WorkingFolder | None = None,
    ) -> ReviewResponse:
        """Wait for the response, and settle what the channel has reserved for it.

        Many threads call this at once. Raises KeyboardInterrupt once `close` is called.
        """

    def close(self) -> None: ...


def without_middle(text: str, half: int) -> str:
    """That many characters from each end of the text, and a line on what is left out."""
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out here]\n{text[-half:]}"


def json_in(text: str) -> dict[str, Any]:
    """The one decision, search or read among a reply's words. Raises BadReply."""
    text = _THINKING.sub("", text.encode(errors="backslashreplace").decode())
    found: list[dict[str, Any]] = []
    decoder, position, problem = json.JSONDecoder(strict=False), 0, "The reply has no JSON object."
    for _ in range(_MOST_TRIES):
        if not (start := _OBJECT.search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, start.start())
            if value not in found and value.keys() & {"decision", "search", "read"}:
                found.append(value)
        except (ValueError, RecursionError) as error:
            position, problem = start.end(), f"The JSON is broken: {error}."
    if len(found) != 1:
        cause = "The reply has several JSON objects." if found else problem
        raise BadReply(f"{cause} Reply with just one: a decision, a search or a read.")
    return found[0]


def added_fields(reply: dict[str, Any]) -> dict[str, Any]:
    """The fields of a valid decision besides the sweep's own, such as `evidence[0].line`."""
    own = Decision.__annotations__
    added = {key: value for key, value in reply.items() if key not in own}
    for at, given in enumerate(reply["evidence"]):
        more = (key for key in given if key not in Quote.__annotations__)
        added |= {f"evidence[{at}].{key}": given[key] for key in more}
    return added


def look_in(reply: dict[str, Any]) -> Read | Search:
    """The look that a reply asks for. A model may well give an item's id as a number."""
    if "read" not in reply:
        return Search(str(reply["search"]))
    line = reply.get("line")
    return Read(str(reply["read"]), int(line) if isinstance(line, int) else 0)


@lru_cache(maxsize=4)
def validator(schema: str) -> "Validator":
    """A validator for the schema's text. It fetches no `$ref` from anywhere."""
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
    """Raise BadReply unless the reply fits the user's schema, and the sweep's own."""
    from referencing.exceptions import Unresolvable

    try:
        errors = [*users.iter_errors(reply)] or [*_own_validator().iter_errors(reply)]
    except Unresolvable as error:
        raise SetupError(f"{SCHEMA} refers to {error.ref}, which is not in it.") from error
    if faults := [f"{error.json_path}: {shorten(error.message, 200)}." for error in errors[:5]]:
        raise BadReply(f"That does not fit the schema. {' '.join(faults)}")
