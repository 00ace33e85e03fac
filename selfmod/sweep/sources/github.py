"""`github:OWNER/REPO`: a repository's issues and pull requests."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from selfmod.errors import SetupError
from selfmod.sweep.sources.answers import IssueComment, PullFile, PullReview, Remark, seconds, text
from selfmod.sweep.sources.connection import Getter
from selfmod.sweep.sources.interface import Item
from selfmod.sweep.sources.site import REAL_CLOCK, Clock, Pace, Site, is_repository, plain_url
from selfmod.sweep.sources.tracker import PULL_REQUEST, Tracker

_API = "https://api.github.com"
_VARIABLE = "GITHUB_TOKEN (or GH_TOKEN)"
_HEADERS = ("Accept", "application/vnd.github+json"), ("X-GitHub-Api-Version", "2022-11-28")
_ACTIONS = "github-actions[bot]"
_LOGIN = "SELFMOD_GITHUB_LOGIN"


class GitHub(Tracker):
    """A repository on GitHub, or on the server that GITHUB_API_URL names."""

    # New items then join the last page, and the others keep their ETags.
    order: ClassVar[dict[str, str]] = {"sort": "created", "direction": "asc"}
    _is_guessed = False

    def __init__(self, where: str, token: str, clock: Clock = REAL_CLOCK) -> None:
        if not is_repository(where):
            raise SetupError(
                "Write a GitHub source as github:OWNER/REPO, such as github:psf/black."
            )
        api = plain_url(os.environ.get("GITHUB_API_URL") or _API, "GITHUB_API_URL", _VARIABLE)
        site = Site("GitHub", api, where, _VARIABLE, token, _HEADERS, "per_page", 100)
        super().__init__(site, Pace(site.name, 1.0, clock))

    def untold_login(self) -> str:
        """A guess: such a token is an app's, most often a workflow's."""
        self._is_guessed = True
        return os.environ.get(_LOGIN) or _ACTIONS

    def doubt(self, comment: IssueComment) -> str:
        name = comment.author
        if not (self._is_guessed and name.endswith("[bot]") and comment.is_marked):
            return ""
        return (
            f"A sweeper's comment is by {name}, but the token is taken to be {self._login}'s. "
            f"If it is {name}'s, set {_LOGIN} to that name."
        )

    def closing(self, item: Item) -> dict[str, str]:
        why = {} if item.kind == PULL_REQUEST else {"state_reason": "not_planned"}
        return {"state": "closed", **why}

    def shows_issues(self, http: Getter) -> bool:
        return bool(http.read(http.site.url(), _Repository).has_issues)

    def diff(self, http: Getter, item: str, files: list[PullFile]) -> str:
        patched = (file for file in files if file.patch)
        return "\n".join(f"+++ {text(file.filename)}\n{text(file.patch)}" for file in patched)

    def lacks_patches(self, files: list[PullFile]) -> bool:
        # GitHub gives none for a large file. A binary one has no changed lines.
        return any(file.additions or file.deletions for file in files if not file.patch)

    def reopenings(self, http: Getter, item: str) -> Iterator[float]:
        events = http.entries(f"/issues/{item}/events", _IssueEvent)
        return (seconds(event.created_at) for event in events if event.event == "reopened")

    def reviews(self, http: Getter, item: str) -> Iterator[Remark]:
        for review in http.entries(f"/pulls/{item}/reviews", PullReview):
            yield from review.remarks()
        yield from map(IssueComment.remark, http.entries(f"/pulls/{item}/comments", IssueComment))


@dataclass(frozen=True)
class _Repository:
    has_issues: bool | None


@dataclass(frozen=True)
class _IssueEvent:
    event: str | None
    created_at: str | None = None
