"""The points on which GitHub and Gitea differ. A dialect holds no connection."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from selfmod.sweep.sources.interface import Item
from selfmod.sweep.sources.tracker.answers import (
    Json,
    Remark,
    TrackerError,
    author,
    is_marked,
    text,
)

if TYPE_CHECKING:
    from selfmod.sweep.sources.tracker.connection import Getter

MAX_DIFF = 40_000  # characters
PULL_REQUEST = "pull request"


class Dialect(ABC):
    order: ClassVar[dict[str, str]] = {}  # of the listing
    _login = ""

    def login(self, http: "Getter") -> str:
        """The token's user, in lower case."""
        self._login = self._login or self._ask_login(http).lower()
        return self._login

    def _ask_login(self, http: "Getter") -> str:
        try:
            return text(http.json(f"{http.site.api}/user")["login"])
        except TrackerError as error:
            if error.status != 403:
                raise
        return self.untold_login()

    @abstractmethod
    def untold_login(self) -> str:
        """For a token that may not ask whose it is."""

    def is_own(self, http: "Getter", comment: Json) -> bool:
        is_candidate = bool(http.site.token) and is_marked(comment)
        return is_candidate and author(comment).lower() == self.login(http)

    def doubt(self, comment: Json) -> str:
        """Why a comment that does not count as the sweeper's may be so all the same."""
        return ""

    def closing(self, item: Item) -> Json:
        return {"state": "closed"}

    @abstractmethod
    def shows_issues(self, http: "Getter") -> bool: ...

    @abstractmethod
    def diff(self, http: "Getter", item: str, files: list[Json]) -> str:
        """Longer than MAX_DIFF if there is more than that."""

    def lacks_patches(self, files: list[Json]) -> bool:
        """Whether `diff` leaves out the changed lines of any of these."""
        return False

    @abstractmethod
    def reopenings(self, http: "Getter", item: str) -> Iterator[Json]:
        """The events in which it was reopened."""

    @abstractmethod
    def reviews(self, http: "Getter", item: str) -> Iterator[Remark]: ...
