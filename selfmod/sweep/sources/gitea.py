"""`gitea:URL`: a repository's issues and pull requests."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

import msgspec

from selfmod.errors import SetupError
from selfmod.sweep.sources.answers import IssueComment, PullFile, PullReview, Remark, seconds
from selfmod.sweep.sources.connection import MAX_PAGES, Getter, TrackerError
from selfmod.sweep.sources.interface import SourceDown
from selfmod.sweep.sources.site import REAL_CLOCK, Clock, Pace, Site, is_repository, plain_url
from selfmod.sweep.sources.tracker import MAX_DIFF, Tracker

_VARIABLE = "GITEA_TOKEN"
_HEADERS = (("Accept", "application/json"),)
_WIDEST = 4  # bytes in a character


class Gitea(Tracker):
    """A repository on a Gitea server."""

    def __init__(self, where: str, token: str, clock: Clock = REAL_CLOCK) -> None:
        url = plain_url(where, "A Gitea source", _VARIABLE).removesuffix(".git")
        repository = "/".join(urlsplit(url).path.split("/")[-2:])
        if not is_repository(repository):
            raise SetupError("Write a Gitea source as gitea:https://HOST/OWNER/REPO.")
        api = f"{url.removesuffix(repository)}api/v1"
        site = Site("Gitea", api, repository, _VARIABLE, token, _HEADERS, "limit", 50)
        super().__init__(site, Pace(site.name, 0.0, clock))

    def untold_login(self) -> str:
        raise SourceDown(
            f"{_VARIABLE} may not ask whose it is, so the sweeper cannot know its own comments. "
            "Make a token that also has read:user."
        )

    def shows_issues(self, http: Getter) -> bool:
        try:
            http.get(http.site.url("/issues?type=issues&limit=1"))
        except TrackerError as error:
            if error.status != 404:
                raise
            return False
        return True

    def diff(self, http: Getter, item: str, files: list[PullFile]) -> str:
        answer = http.get(http.site.url(f"/pulls/{item}.diff"), _WIDEST * (MAX_DIFF + 1))
        return answer.content.decode(errors="replace")

    def reopenings(self, http: Getter, item: str) -> Iterator[float]:
        # The timeline tells of no next page, so it is read until one is empty or null.
        url = http.site.url(f"/issues/{item}/timeline?limit={http.site.page_size}")
        for page in range(1, MAX_PAGES):
            if not (found := http.read(f"{url}&page={page}", object)):
                return
            events = msgspec.convert(found, list[_TimelineEvent])
            yield from (seconds(event.created_at) for event in events if event.type == "reopen")
        raise ValueError("a timeline that never ends")

    def reviews(self, http: Getter, item: str) -> Iterator[Remark]:
        path = f"/pulls/{item}/reviews"
        for review in http.entries(path, PullReview):
            yield from review.remarks()
            if review.comments_count and review.state != "PENDING":
                comments = http.entries(f"{path}/{review.id}/comments", IssueComment)
                yield from map(IssueComment.remark, comments)


@dataclass(frozen=True)
class _TimelineEvent:
    type: str | None
    created_at: str | None = None
