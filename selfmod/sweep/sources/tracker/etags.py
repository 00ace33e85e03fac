"""Answers kept with their ETags. One is used only when the server says that it still holds."""

import hashlib
import json
import os
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from selfmod.storage import replace_file

MAX_CACHE_BYTES = 200_000_000  # for all tokens together, since each run of a workflow has a new one
_BLOCK = 4096


@dataclass(frozen=True)
class Kept:
    etag: str
    link: str
    content: bytes


def cache_folder() -> Path:
    return platformdirs.user_cache_path("selfmod") / "etags-1"


class ETags:
    """A cache that is damaged or cannot be written is no worse than none."""

    def __init__(self, token: str) -> None:
        self._folder, self._token = cache_folder(), token
        self._unpruned = MAX_CACHE_BYTES
        self._lock = threading.Lock()

    def get(self, url: str) -> Kept | None:
        path = self._path(url)
        try:
            head, _, content = zlib.decompress(path.read_bytes()).partition(b"\n")
            etag, link = json.loads(head)
            os.utime(path)
        except (OSError, ValueError, TypeError, zlib.error):
            return None
        return Kept(etag, link, content)

    def put(self, url: str, kept: Kept) -> None:
        whole = json.dumps([kept.etag, kept.link]).encode() + b"\n" + kept.content
        if not kept.etag.isascii() or (self._token and self._token.encode() in whole):
            return
        packed = zlib.compress(whole)
        with self._lock, suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            replace_file(self._path(url), packed)
            self._unpruned += len(packed) + _BLOCK
            if self._unpruned > MAX_CACHE_BYTES // 10:
                self._unpruned = 0
                self._prune()

    def _path(self, url: str) -> Path:
        return self._folder / hashlib.sha256(f"{self._token}\n{url}".encode()).hexdigest()[:32]

    def _prune(self) -> None:
        room = MAX_CACHE_BYTES - MAX_CACHE_BYTES // 10
        files = {path: path.stat() for path in self._folder.iterdir()}
        for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
            room -= files[path].st_size + _BLOCK
            if room < 0:
                path.unlink(missing_ok=True)
