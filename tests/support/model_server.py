"""A scripted model server on loopback. It speaks Messages and chat-completions.

with ScriptedServer("first reply", Failure(529), Reply("cut sh", stop_reason=None)) as server:
    ...  # pass server.url as --base-url or ANTHROPIC_BASE_URL
    server.replies.append("one more")
    assert "apples" in server.requests[0].text
"""

import base64
import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Reply:
    """A streamed reply. A plain string stands for `Reply(text)`."""

    text: str = ""
    stop_reason: str | None = "end_turn"  # None closes the stream cleanly after the text
    stop_details: dict[str, Any] | None = None
    error: str | None = None  # the type of an error event that follows the text
    drop: bool = False  # break the connection after the text
    hang: bool = False  # after the text, send only pings until the client hangs up
    delay: float = 0.0  # seconds before each piece
    piece: int = 16  # characters in each piece
    thinking: str | None = None
    usage: dict[str, Any] | None = None  # replaces the input token counts
    reasoning_field: str = "reasoning_content"  # where chat-completions gives the thinking


@dataclass(frozen=True)
class Failure:
    """An HTTP error. By default it asks for no wait, so that retries are quick."""

    status: int
    type: str = "api_error"
    message: str = "scripted failure"
    retry_after: str | None = "0"
    error_code: str | None = None


@dataclass(frozen=True)
class Raw:
    """Any bytes at all."""

    body: bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict[str, Any]

    @property
    def texts(self) -> list[str]:
        """The system prompt, then each message."""
        system = [self.body.get("system", "")] * self.path.endswith("/messages")
        contents = [*system, *(m["content"] for m in self.body["messages"])]
        return [
            c if isinstance(c, str) else "".join(b.get("text", "") for b in c) for c in contents
        ]

    @property
    def media(self) -> list[tuple[str, str, bytes]]:
        """The block type, media type and content of each image and document."""
        contents = [m["content"] for m in self.body["messages"] if isinstance(m["content"], list)]
        return [
            (b["type"], b["source"]["media_type"], base64.b64decode(b["source"]["data"]))
            for content in contents
            for b in content
            if "source" in b
        ]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)


class ScriptedServer:
    """Answers each request with the next of `replies`, and with HTTP 400 once they run out.

    With a `window` it cuts a prompt as Ollama does. `pages` are its answers to GET, by path.
    """

    def __init__(self, *replies: str | Reply | Failure | Raw) -> None:
        self.replies = deque(replies)
        self.requests: list[Request] = []
        self.window: int | None = None
        self.cut: list[bool] = []  # for each streamed reply, whether its prompt was cut
        self.pages: dict[str, Any] = {}
        self.asked: list[str] = []  # the paths of the requests that were not for a reply
        self.hung_up = threading.Event()  # a client left in mid-reply
        self.stopping = threading.Event()

    def act_as_ollama(self, name: str, window: int, loaded_as: str = "", **details: Any) -> None:
        self.window, self.loaded_as = window, loaded_as or name
        self.pages["/api/tags"] = {"models": [{"name": name, **details}]}
        self.pages["/api/ps"] = {"models": []}

    def read(self, texts: list[str]) -> int:
        """The tokens that it reads: whole messages go from the front, and then tokens."""
        system, *messages = texts
        whole = _tokens("\n".join(texts))
        while (
            self.window and messages[1:] and _tokens("\n".join([system, *messages])) > self.window
        ):
            del messages[0]
        count = min(_tokens("\n".join([system, *messages])), self.window or whole)
        self.cut.append(count < whole)
        return count

    def __enter__(self) -> "ScriptedServer":
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), lambda *args: _Handler(self, *args))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, script: ScriptedServer, *args: Any) -> None:
        self.script = script
        with suppress(ConnectionError):
            super().__init__(*args)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.script.asked.append(self.path)
        page = self.script.pages.get(self.path)
        self._send(Raw(json.dumps(page).encode(), 200 if page else 404, {}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/api/generate":
            (model,) = self.script.pages["/api/tags"]["models"]
            name, running = self.script.loaded_as, self.script.pages["/api/ps"]["models"]
            loaded = [other for other in running if other["name"] != name]
            loaded.append({**model, "name": name, "context_length": self.script.window})
            self.script.pages |= {"/api/ps": {"models": loaded}, self.path: {"done": True}}
            self.do_GET()
            return
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.script.requests.append(request)
        try:
            reply = self.script.replies.popleft()
        except IndexError:
            reply = Failure(400, "invalid_request_error", "no scripted reply is left")
        try:
            if isinstance(reply, Failure):
                self._send(_failure(reply))
            elif isinstance(reply, Raw):
                self._send(reply)
            else:
                self._stream(Reply(reply) if isinstance(reply, str) else reply, request)
        except ConnectionError:
            self.script.hung_up.set()

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, raw: Raw) -> None:
        self._begin(raw.status, {**raw.headers, "content-length": str(len(raw.body))})
        self.wfile.write(raw.body)

    def _stream(self, reply: Reply, request: Request) -> None:
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        is_messages = request.path.endswith("/messages")
        (self._stream_events if is_messages else self._stream_chunks)(reply, request)

    def _stream_events(self, reply: Reply, request: Request) -> None:
        counted = self.script.read(request.texts)
        usage = {"input_tokens": counted} if reply.usage is None else reply.usage
        message = {
            "id": "msg_scripted",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**usage, "output_tokens": 1},
        }
        self._event("message_start", message=message)
        index = 0
        if reply.thinking is not None:
            self._think(reply.thinking)
            index = 1
        self._event("content_block_start", index=index, content_block={"type": "text", "text": ""})
        for start in range(0, len(reply.text), reply.piece):
            self.script.stopping.wait(reply.delay)
            delta = {"type": "text_delta", "text": reply.text[start : start + reply.piece]}
            self._event("content_block_delta", index=index, delta=delta)
        while reply.hang and not self.script.stopping.wait(0.05):
            self._event("ping")
        if reply.drop or reply.hang:
            return
        if reply.error:
            self._event("error", error={"type": reply.error, "message": "scripted failure"})
        elif reply.stop_reason:
            self._event("content_block_stop", index=index)
            stop = {"stop_reason": reply.stop_reason, "stop_details": reply.stop_details}
            self._event("message_delta", delta=stop, usage={"output_tokens": _tokens(reply.text)})
            self._event("message_stop")
        with suppress(ConnectionError):  # the client may rightly leave at the last event
            self.wfile.write(b"0\r\n\r\n")

    def _stream_chunks(self, reply: Reply, request: Request) -> None:
        def delta(finish_reason: str | None = None, **fields: Any) -> None:
            self._data({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})

        counted = self.script.read(request.texts)
        delta(role="assistant")
        if reply.thinking is not None:
            delta(**{reply.reasoning_field: reply.thinking})
        for start in range(0, len(reply.text), reply.piece):
            self.script.stopping.wait(reply.delay)
            delta(content=reply.text[start : start + reply.piece])
        while reply.hang and not self.script.stopping.wait(0.05):
            self._chunk(b": still here\n\n")
        if reply.drop or reply.hang:
            return
        if reply.error:
            self._data({"error": {"type": reply.error, "message": "scripted failure"}})
        elif reply.stop_reason:
            delta({"end_turn": "stop"}.get(reply.stop_reason, reply.stop_reason))
            usage = {"prompt_tokens": counted} if reply.usage is None else reply.usage
            if "stream_options" in request.body:
                usage = {"completion_tokens": _tokens(reply.text), **usage}
                self._data({"choices": [], "usage": usage})
            self._chunk(b"data: [DONE]\n\n")
        with suppress(ConnectionError):
            self._chunk(b"")

    def _data(self, fields: dict[str, Any]) -> None:
        self._chunk(f"data: {json.dumps(fields)}\n\n".encode())

    def _chunk(self, frame: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))

    def _think(self, thought: str) -> None:
        block = {"type": "thinking", "thinking": "", "signature": ""}
        self._event("content_block_start", index=0, content_block=block)
        for delta in (
            {"type": "thinking_delta", "thinking": thought},
            {"type": "signature_delta", "signature": "signed"},
        ):
            self._event("content_block_delta", index=0, delta=delta)
        self._event("content_block_stop", index=0)

    def _event(self, kind: str, **fields: Any) -> None:
        self._chunk(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


def _failure(failure: Failure) -> Raw:
    error: dict[str, Any] = {"type": failure.type, "message": failure.message}
    if failure.error_code:
        error["details"] = {"error_code": failure.error_code}
    headers = {"content-type": "application/json"}
    if failure.retry_after is not None:
        headers["retry-after"] = failure.retry_after
    return Raw(json.dumps({"type": "error", "error": error}).encode(), failure.status, headers)


def _tokens(text: str) -> int:
    """About what a real tokenizer makes of prose, code and records."""
    symbols = sum(not (character.isalpha() or character.isspace()) for character in text)
    return (len(text) - symbols) // 4 + symbols * 3 // 4 + 1
