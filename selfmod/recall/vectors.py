"""The cache of vectors: a file of records, each a text's digest, its vector and a checksum.

It holds no text. A reader takes no lock, and skips a record that is damaged or half written. A
writer only ever writes to the file that it opened, so once that is deleted, nothing brings it back.
"""

import fcntl
import hashlib
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from selfmod.recall.model import DIMENSIONS, REVISION
from selfmod.storage import make_folder, private_opener

NUMBER = "<f2"  # as numpy names the type of a vector's numbers
_KEY_BYTES, _CHECKSUM_BYTES = 12, 4
_RECORD_BYTES = _KEY_BYTES + 2 * DIMENSIONS + _CHECKSUM_BYTES


def key_of(text: str) -> bytes:
    content = f"{REVISION}{text}".encode(errors="surrogatepass")
    return hashlib.blake2b(content, digest_size=_KEY_BYTES).digest()


def read(path: Path) -> dict[bytes, bytes]:
    """The vectors by key. There are none if the file cannot be read."""
    try:
        content = path.read_bytes()
    except OSError:
        return {}
    found = {}
    for end in range(_RECORD_BYTES, len(content) + 1, _RECORD_BYTES):
        body = content[end - _RECORD_BYTES : end - _CHECKSUM_BYTES]
        if _checksum(body) == content[end - _CHECKSUM_BYTES : end]:
            found[body[:_KEY_BYTES]] = body[_KEY_BYTES:]
    return found


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """The file, for its only writer. Raises OSError at once if it has another.

    A child that is given the file stays its only writer until it ends.
    """
    make_folder(path.parent)
    with open(path, "ab", buffering=0, opener=private_opener) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield file


def append(file: BinaryIO, vectors: Mapping[bytes, bytes]) -> None:
    file.truncate(record_count(file) * _RECORD_BYTES)  # a full disk may have cut the last one
    bodies = (key + vector for key, vector in vectors.items())
    content = b"".join(body + _checksum(body) for body in bodies)
    if file.write(content) < len(content):
        raise OSError("the disk is full")


def record_count(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size // _RECORD_BYTES


def is_deleted(file: BinaryIO) -> bool:
    return os.fstat(file.fileno()).st_nlink == 0


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")
