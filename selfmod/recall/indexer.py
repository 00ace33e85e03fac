"""The background process that downloads the model if need be, and adds vectors to a cache.

It outlives the command that starts it, so that a one-shot `ask` leaves an index for the next. It
ends when its texts are done, or as soon as the cache is deleted.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from typing import BinaryIO

from selfmod.recall import model, vectors
from selfmod.storage import PRIVATE_UMASK
from selfmod.subprocesses import environment_without_keys
from selfmod.text import one_line, shorten

_TEXTS_AT_ONCE = 128


def start(texts: list[str], cache: BinaryIO, may_download: bool) -> None:
    """Have the texts' vectors added to a cache that is open for writing, and return at once."""
    with tempfile.TemporaryFile() as task:  # which has no name, so no text is left behind
        task.write(json.dumps([may_download, texts]).encode())
        task.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(cache.fileno())],
            stdin=task,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[cache.fileno()],
            env=environment_without_keys() | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
            umask=PRIVATE_UMASK,
        )
    threading.Thread(target=process.wait, daemon=True).start()


def add_vectors(texts: list[str], cache: BinaryIO) -> None:
    from selfmod.recall.embedder import Embedder

    try:
        embedder = Embedder(model.folder())
    except model.DAMAGED:
        model.discard()
        return
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        if vectors.is_deleted(cache):
            return
        batch = texts[first : first + _TEXTS_AT_ONCE]
        found = map(bytes, embedder.embed(batch).astype(vectors.NUMBER))
        vectors.append(cache, dict(zip(map(vectors.key_of, batch), found, strict=True)))


def _download() -> None:
    try:
        from selfmod.recall.fetch import fetch

        fetch()
    except Exception as error:  # with no terminal, this note is the only report
        cause = shorten(one_line(str(error)), 200).rstrip(".") or type(error).__name__
        model.note_try(f"The model for search by meaning could not be downloaded: {cause}.")
    else:  # this is read only if the model goes missing
        model.note_try("The model for search by meaning was removed, and will be downloaded again.")


def main() -> None:
    os.nice(10)
    may_download, texts = json.load(sys.stdin.buffer)
    with open(int(sys.argv[1]), "ab", buffering=0) as cache:
        if may_download:
            _download()
        if model.is_present():
            add_vectors(texts, cache)


if __name__ == "__main__":
    main()
