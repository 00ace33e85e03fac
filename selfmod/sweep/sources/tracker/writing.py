"""The sweeper's one comment on an item, and closing and reopening it."""

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.interface import Item, SourceDown
from selfmod.sweep.sources.tracker.answers import MARKER, Json, TrackerError, understood
from selfmod.sweep.sources.tracker.connection import Getter, Sender
from selfmod.sweep.sources.tracker.dialect import Dialect
from selfmod.sweep.sources.tracker.listing import check_repository
from selfmod.sweep.sources.tracker.paging import entries
from selfmod.sweep.sources.tracker.reading import NUMBER


class TrackerWriter:
    def __init__(self, dialect: Dialect, http: Getter, sender: Sender) -> None:
        self._dialect, self._http, self._sender = dialect, http, sender
        self._site = http.site

    def comment(self, item: Item, text: str, may_add: bool = True) -> None:
        path, body = f"{self._path(item.id)}/comments", f"{MARKER}\n{text}".rstrip()
        with understood(self._site):
            if self._site.token:
                self._dialect.login(self._http)  # without it, the comment could not be found again
            if (own := self._own(path)) is None and may_add:
                self._post(path, body)
            elif own and own["body"] != body:
                self._send("PATCH", f"/issues/comments/{own['id']:d}", {"body": body})

    def close(self, item: Item, reason: str) -> str:
        self._change(item.id, self._dialect.closing(item))
        return ""

    def reopen(self, item: str, kept: str) -> None:
        self._change(item, {"state": "open"})

    def _own(self, path: str) -> Json | None:
        doubt = ""
        for comment in entries(self._http, path):
            if self._dialect.is_own(self._http, comment):
                return comment
            doubt = doubt or self._dialect.doubt(comment)
        if doubt:
            raise SelfmodError(doubt)
        return None

    def _post(self, path: str, body: str) -> None:
        try:
            with understood(self._site):
                made = self._send("POST", path, {"body": body})
        except SelfmodError as error:
            is_refused = isinstance(error, TrackerError) and error.status < 500
            if is_refused or isinstance(error, SourceDown) or self._own(path) is None:
                raise
            return  # only the answer was lost
        if not self._dialect.is_own(self._http, made) and (doubt := self._dialect.doubt(made)):
            raise SourceDown(doubt)

    def _change(self, item: str, fields: Json) -> None:
        site = self._site
        with understood(site):
            if self._send("PATCH", self._path(item), fields)["state"] != fields["state"]:
                raise SelfmodError(
                    f"{site.name} left item {item} as it was. Check the rights of {site.variable}."
                )

    def _send(self, method: str, path: str, fields: Json) -> Json:
        try:
            return {**self._sender.send(method, self._site.url(path), fields)}
        except TrackerError as error:
            if error.status < 500:
                check_repository(self._http)
            raise

    def _path(self, item: str) -> str:
        if not NUMBER.fullmatch(item):
            raise SelfmodError(f"{self._site.name} has no item {item!r}. Give its number.")
        return f"/issues/{item}"
