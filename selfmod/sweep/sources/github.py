"""`github:OWNER/REPO`: a repository's issues and pull requests."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from selfmod.errors import SetupError
from selfmod.sweep.sources import site as answers
from selfmod.sweep.sources.interface import Item
from selfmod.sweep.sources.site import (
    REAL_CLOCK,
    Clock,
    Json,
    Pace,
    Remark,
    Site,
    is_repository,
    plain_url,
    text,
)
from selfmod.sweep.sources.tracker import PULL_REQUEST, Dialect, Tracker, entries

if TYPE_CHECKING:
    from selfmod.sweep.sources.connection import Getter

_API = "https://api.github.com"
_VARIABLE = "GITHUB_TOKEN (or GH_TOKEN)"
_HEADERS = ("Accept", "application/vnd.github+json"), ("X-GitHub-Api-Version", "2022-11-28")
_ACTIONS = "github-actions[bot]"
_LOGIN = "SELFMOD_GITHUB_LOGIN"


class GitHub(Tracker):
    def __init__(self, where: str, token: str, clock: Clock = REAL_CLOCK) -> None:
        if not is_repository(where):
            raise SetupError(
                "Write a GitHub source as github:OWNER/REPO, such as github:psf/black."
            )
        api = plain_url(os.environ.get("GITHUB_API_URL") or _API, "GITHUB_API_URL", _VARIABLE)
        site = Site("GitHub", api, where, _VARIABLE, token, _HEADERS, "per_page", 100)
        super().__init__(site, _GitHubDialect(), Pace(site.name, 1.0, clock))


class _GitHubDialect(Dialect):
    # New items then join the last page, and the others keep their ETags.
    order: ClassVar[dict[str, str]] = {"sort": "created", "direction": "asc"}
    _is_guessed = False

    def untold_login(self) -> str:
        """It is an app's, such as a workflow's."""
        self._is_guessed = True
        return os.environ.get(_LOGIN) or _ACTIONS

    def doubt(self, comment: Json) -> str:
        name = answers.author(comment)
        if not (self._is_guessed and name.endswith("[bot]") and answers.is_marked(comment)):
            return ""
        return (
            f"A sweeper's comment is by {name}, but the token is taken to be {self._login}'s. "
            f"If it is {name}'s, set {_LOGIN} to that name."
        )

    def closing(self, item: Item) -> Json:
        why = {} if item.kind == PULL_REQUEST else {"state_reason": "not_planned"}
        return {"state": "closed", **why}

    def shows_issues(self, http: "Getter") -> bool:
        return bool(http.json(http.site.url())["has_issues"])

    def diff(self, http: "Getter", item: str, files: list[Json]) -> str:
        patched = (each for each in files if each.get("patch"))
        return "\n".join(f"+++ {text(each['filename'])}\n{text(each['patch'])}" for each in patched)

    def lacks_patches(self, files: list[Json]) -> bool:
        """GitHub gives none for a large file. A binary one has no changed lines."""
        unpatched = (each for each in files if not each.get("patch"))
        return any(each.get("additions") or each.get("deletions") for each in unpatched)

    def reopenings(self, http: "Getter", item: str) -> Iterator[Json]:
        events = entries(http, f"/issues/{item}/events")
        return (each for each in events if each["event"] == "reopened")

    def reviews(self, http: "Getter", item: str) -> Iterator[Remark]:
        for review in entries(http, f"/pulls/{item}/reviews"):
            yield from answers.verdict(review)
        yield from map(answers.remark, entries(http, f"/pulls/{item}/comments"))
