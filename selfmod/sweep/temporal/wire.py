"""What the coordinator and its workers agree on: names, and messages that fit Temporal's limits."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from selfmod.errors import SelfmodError
from selfmod.sweep.reviewers import Assignment, Opinion
from selfmod.sweep.sources.interface import digest

REVIEW, PRESENT, ANSWER = "review", "present", "answer"  # activities
ASK = "ask"  # the update that carries a question to the coordinator
HANDED_BACK = b""  # in place of an opinion

_MOST_BYTES = 1_500_000  # Temporal refuses a payload of over 2 MB
_MOST_TEXT_BYTES = 400_000  # more than a review shows to any model


@dataclass(frozen=True)
class Queues:
    name: str  # the sweep's

    def reviews(self, model: str) -> str:
        return f"selfmod-{self.name}-{digest(model)[:12]}"

    def roll(self, model: str) -> str:
        """A busy worker stops polling for reviews, but never stops polling this."""
        return f"{self.reviews(model)}-roll"

    def own(self, identity: str) -> str:
        return f"selfmod-{self.name}-{identity}"


@dataclass(frozen=True)
class Signed:
    worker: str
    opinion: Opinion

    @classmethod
    def of(cls, packed: bytes) -> "Signed":
        fields = unpack(packed)
        return cls(fields["worker"], Opinion(**fields["opinion"]))


def pack(value: str | Assignment | Signed) -> bytes:
    packed = _encode(value if isinstance(value, str) else asdict(value))
    if len(packed) > _MOST_BYTES:
        raise SelfmodError(
            f"A message of {len(packed):,} bytes is too large to go through Temporal. "
            "Shorten the prompt, or review this item without --temporal."
        )
    return packed


def unpack(packed: bytes) -> Any:
    return json.loads(packed.decode("utf-8", "surrogatepass"))


def cut(text: str) -> str:
    """Its start and its end."""
    kept, half = text, len(text) // 2
    while (size := len(_encode(kept))) > _MOST_TEXT_BYTES:
        half = int(half * _MOST_TEXT_BYTES / size * 0.99)
        left_out = f"[{len(text) - 2 * half:,} characters are left out here]"
        kept = f"{text[:half]}\n{left_out}\n{text[-half:]}"
    return kept


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "surrogatepass")
