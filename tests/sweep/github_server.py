"""GitHub's REST API on loopback, as far as its documentation tells and a sweep needs."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

from selfmod.sweep.sources.site import Clock

TOKEN = "ghp_made-up-for-these-tests"
REPOSITORY = "/repos/acme/tool"
BY_ID = "/repositories/42"  # the form that links take
SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes."


@dataclass
class Reply:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def refusal(status, message="Not Found", **headers):
    return Reply(status, {"message": message}, {k.replace("_", "-"): v for k, v in headers.items()})


HANG_UP = Reply(0)


@dataclass
class Asked:
    method: str
    path: str
    headers: object
    time: float
    status: int = 0


class Hub:
    """Its time moves only when the client sleeps."""

    def __init__(self):
        self.time, self.slept = 1_800_000_000.0, []
        self.clock = Clock(lambda: self.time, self._sleep)
        self.users, self.is_app = {TOKEN: "Sweeper"}, False
        self.issues, self.threads, self.pulls, self.gone = {}, {}, {}, {}
        self.is_private, self.has_issues, self.has_cursors = False, True, True
        self.remaining, self.reset, self.skew = 5_000, self.time + 3_600, 0
        self.asked, self.url, self.events = [], "", {}
        self._twists, self._ids, self._lock = [], count(1_000), threading.RLock()

    def _sleep(self, seconds):
        self.slept.append(seconds)
        self.time += seconds

    def _now(self):
        return f"{datetime.fromtimestamp(self.time, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def issue(self, title="A fault", body=None, **fields):
        number = len(self.threads) + 1
        self.threads[number] = []
        self.issues[number] = {
            "id": next(self._ids),
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "locked": False,
            "labels": [],
            "comments": 0,
            "user": {"login": "ann"},
            "html_url": f"https://github.invalid/acme/tool/issues/{number}",
            "created_at": self._now(),
            "updated_at": self._now(),
            **fields,
        }
        return number

    def pull(self, title="A mend", body=None, patch="@@ -1 +1 @@\n-old\n+new"):
        number = self.issue(title, body, pull_request={"merged_at": None})
        file = {"filename": "a.py", "status": "modified", "additions": 1, "deletions": 1}
        self.pulls[number] = {
            "": {"merged": False, "head": {"sha": "a" * 40}},
            "/files": [{**file, "patch": patch}, {"filename": "logo.png", "status": "modified"}],
            "/reviews": [],
            "/comments": [],
        }
        return number

    def remark(self, body, by="bob", **fields):
        user = by and {"login": by}
        return {
            "id": next(self._ids),
            "body": body,
            "user": user,
            "created_at": self._now(),
            **fields,
        }

    def review(self, number, body, state):
        self.pulls[number]["/reviews"].append(
            self.remark(body, state=state, submitted_at=self._now())
        )

    def say(self, number, body, by="bob"):
        self.threads[number].append(made := self.remark(body, by))
        self.issues[number].update(comments=len(self.threads[number]), updated_at=self._now())
        return made

    def set_state(self, number, state):
        if self.issues[number]["state"] != state:
            event = self.remark(None, event="reopened" if state == "open" else "closed")
            self.events.setdefault(number, []).append(event)
        self.issues[number].update(state=state, updated_at=self._now())

    def remove(self, number, reply):
        del self.issues[number]
        self.gone[number] = reply

    def twist(self, pattern, reply=None, times=1, before=None, is_done=False):
        """The next requests that match get `reply`. With `is_done` they take effect all the same."""
        self._twists += [(pattern, reply, before, is_done)] * times

    def count(self, pattern):
        return sum(bool(re.search(pattern, f"{asked.method} {asked.path}")) for asked in self.asked)

    def answer(self, method, target, headers, fields):
        with self._lock:
            self.asked.append(asked := Asked(method, target, headers, self.time))
            found = next(
                (twist for twist in self._twists if re.search(twist[0], f"{method} {target}")), None
            )
            _, reply, before, is_done = found or (None,) * 4
            if found:
                self._twists.remove(found)
            if before:
                before()
            if is_done or not reply:
                proper = self._metered(method, target, headers, fields)
                reply = reply or proper
            asked.status = reply.status
            date = formatdate(self.time + self.skew, usegmt=True)
            return Reply(reply.status, reply.body, {"date": date, **reply.headers})

    def _metered(self, method, target, headers, fields):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if not headers.get("User-Agent"):
            return refusal(403, "Request forbidden by administrative rules.")
        if token and token not in self.users:
            return refusal(401, "Bad credentials")
        if self.time >= self.reset:
            self.remaining, self.reset = 5_000, self.time + 3_600
        reply = refusal(403, "API rate limit exceeded")
        if self.remaining:
            reply = self._route(method, urlsplit(target), self.users.get(token), fields)
            if method == "GET" and reply.status == 200:
                # Of the body alone, and a 304 repeats no Link.
                etag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
                reply = Reply(304) if headers.get("If-None-Match") == etag else reply
                reply.headers["etag"] = etag
            self.remaining -= reply.status != 304
        limits = {
            "x-ratelimit-remaining": self.remaining,
            "x-ratelimit-reset": int(self.reset + self.skew),
        }
        return Reply(reply.status, reply.body, reply.headers | limits)

    def _route(self, method, url, user, fields):
        if not user and (method != "GET" or url.path == "/user"):
            return refusal(401, "Requires authentication")
        if url.path == "/user":
            barred = refusal(403, "Resource not accessible by integration")
            return barred if self.is_app else Reply(200, {"login": user})
        found = re.fullmatch(f"(?:{REPOSITORY}|{BY_ID})(.*)", url.path)
        if not found or (self.is_private and not user):
            return refusal(404)
        path, query = found[1], dict(parse_qsl(url.query))
        match method, re.sub(r"\d+", "N", path), int(re.sub(r"\D", "", path) or 0):
            case "GET", "", _:
                return Reply(200, {"has_issues": self.has_issues})
            case "GET", "/issues", _:
                shown = [
                    issue
                    for issue in self.issues.values()
                    if issue["state"] == query.get("state", "open")
                ]
                assert query.get("direction") == "asc" or query["per_page"] == "1"
                return self._page(path, query, shown, self.has_cursors)
            case "PATCH", "/issues/comments/N", key:
                comment = next(
                    comment
                    for thread in self.threads.values()
                    for comment in thread
                    if comment["id"] == key
                )
                comment.update(fields)
                return Reply(200, comment)
            case _, _, number if number not in self.issues:
                return self.gone.get(number, refusal(404))
            case _, _, number if not self.has_issues and number not in self.pulls:
                return refusal(410, "Issues are disabled for this repo")
            case "GET", "/issues/N", number:
                return Reply(200, self.issues[number])
            case "PATCH", "/issues/N", number:
                self.set_state(number, fields["state"])
                self.issues[number].update(fields)
                return Reply(200, self.issues[number])
            case "GET", "/issues/N/events", number:
                return self._page(path, query, self.events.get(number, []))
            case "GET", "/issues/N/comments", number:
                return self._page(path, query, self.threads[number])
            case "POST", "/issues/N/comments", number:
                if self.issues[number]["locked"]:
                    return refusal(403, "Unable to create comment because issue is locked.")
                return Reply(201, self.say(number, fields["body"], user))
            case "GET", shape, number if shape.startswith("/pulls/N"):
                part = self.pulls[number][shape.removeprefix("/pulls/N")]
                return self._page(path, query, part) if isinstance(part, list) else Reply(200, part)
        return refusal(404)

    def _page(self, path, query, entries, has_cursors=False):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        if has_cursors and page > 1 and "after" not in query:
            return refusal(422, "Pagination with the page parameter is not supported")
        if has_cursors:
            rest = [entry for entry in entries if entry["id"] > int(query.get("after", 0))]
        else:
            rest = entries[(page - 1) * size :]
        links = {"first": {"per_page": size}} if page > 1 else {}
        if len(rest) > size:
            cursor = {"after": rest[size - 1]["id"]} if has_cursors else {}
            links["next"] = query | {"page": page + 1} | cursor
        link = ", ".join(
            f'<{self.url}{BY_ID}{path}?{urlencode(q)}>; rel="{rel}"' for rel, q in links.items()
        )
        return Reply(200, rest[:size], {"link": link} if link else {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.hub.answer(
            self.command, self.path, self.headers, json.loads(sent or "{}")
        )
        if not reply.status:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        body = b"" if reply.status == 304 else body
        self.send_response_only(reply.status)
        for name, value in {"content-length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = do_PUT = _handle


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.hub = hub = Hub()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
