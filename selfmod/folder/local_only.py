"""The mark that keeps a file of a folder from any model that is not on this machine."""

from pathlib import Path

from selfmod.models.attachments.local_only import MARK, is_local_only, require_may_send

__all__ = ["MARK", "is_local_only", "is_local_only_file", "require_may_send"]

_CHUNK = 1_000_000


def is_local_only_file(path: Path) -> bool:
    """Of a file of any size. The mark is ASCII, with zero bytes in it in UTF-16 or UTF-32."""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            if is_local_only(chunk.replace(b"\0", b"").decode("ascii", "ignore")):
                return True
    return False
