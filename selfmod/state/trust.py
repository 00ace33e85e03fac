"""Permission that is pinned to a digest of code, and suspended while the code is any other.

A program's grants, an agent's trust and a schedule's approval are all of this kind. Each says which
texts count as its code. Users have these digests on disk, so neither `digest` nor those texts may
change.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from selfmod.state.jobs import file_version
from selfmod.state.records import Records

Standing = Literal["never given", "revoked", "in force", "suspended"]


def digest(code: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(code).encode(errors="backslashreplace")).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Pin:
    """A permission. One that has terms, such as which folders, adds them in a subclass."""

    code: str | None = None  # the digest that was approved. Empty once it is revoked.

    def standing(self, present: Callable[[], str]) -> Standing:
        """Whether it holds. The `present` code's digest is worked out only if that matters."""
        if not self.code:
            return "never given" if self.code is None else "revoked"
        return "in force" if self.code == present() else "suspended"

    def covers(self, present: Callable[[], str]) -> bool:
        return self.standing(present) == "in force"


P = TypeVar("P", bound=Pin)


class TrustStore(Generic[P]):
    """Where one permission of a program or folder is kept, out of reach of what it permits."""

    def __init__(self, records: Records, name: str, kind: type[P]) -> None:
        self._records, self._name, self._kind = records, name, kind

    def read(self) -> P:
        return self._records.load(self._name, self._kind)

    def give(self, pin: P) -> None:
        self._records.save(self._name, pin)

    def narrow(self, rest: P) -> None:
        """Leave only the terms of `rest`. They stay pinned as they were, so this revives none."""
        self.give(replace(rest, code=self.read().code or ""))

    def version(self) -> object:
        """A value that changes whenever the permission is given or taken back."""
        return file_version(self._records.folder / f"{self._name}.json")
