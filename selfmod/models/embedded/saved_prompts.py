"""The model's state after the fixed part of the prompt, kept on disk between starts."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from selfmod.models.embedded.server import Server, ServerError

KEPT = 4


class SavedPrompts:
    """Only ever a short cut: when a file cannot be read or written, the prompt is read anew."""

    def __init__(self, server: Server) -> None:
        self._server = server
        model = server.model.stat()
        self._model = _digest((server.model, model.st_size, model.st_mtime_ns, server.version))

    def restore(self, tokens: list[int]) -> bool:
        return self._load(self._file(tokens))

    def restore_latest(self) -> None:
        """An earlier wording of the prompt is likely to share its start."""
        with suppress(OSError):
            for file in self._newest_first(f"{self._model}-*.kv")[:1]:
                self._load(file)

    def save(self, tokens: list[int]) -> None:
        """Call when the server has just read exactly these tokens."""
        file = self._file(tokens)
        partial = file.with_suffix(f".{os.getpid()}.part")
        with suppress(ServerError, OSError):
            try:
                saved = self._server.call("/slots/0?action=save", {"filename": partial.name})
                if saved["n_saved"] == len(tokens):  # any more would be the user's data
                    partial.replace(file)
            finally:
                partial.unlink(missing_ok=True)
            for old in self._newest_first("*")[KEPT:]:
                old.unlink()

    def _load(self, file: Path) -> bool:
        if not os.path.isfile(file):
            return False
        try:
            self._server.call("/slots/0?action=restore", {"filename": file.name})
        except ServerError:
            return False
        with suppress(OSError):
            os.utime(file)
        return True

    def _file(self, tokens: list[int]) -> Path:
        return self._server.prompts / f"{self._model}-{_digest(tokens)}.kv"

    def _newest_first(self, pattern: str) -> list[Path]:
        return sorted(self._server.prompts.glob(pattern), key=os.path.getmtime, reverse=True)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]
