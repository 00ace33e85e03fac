"""Telling that a file was saved from a copy that had missed some versions."""

import re
from collections import Counter
from contextlib import closing
from itertools import islice

from selfmod.history.versions import Entry, History

_MOST_VERSIONS = 200
_MOST_BYTES = 200_000_000  # of all the versions that are compared


def older_original(history: History, content: bytes) -> Entry | None:
    """The version that `content` differs least from, unless that is the latest."""
    most = max(min(_MOST_VERSIONS, _MOST_BYTES // (len(content) + 1)), 2)
    with closing(history.entries()) as listed:
        entries = list(islice(listed, most))
    lines = Counter(content.splitlines())
    with closing(history.blobs([entry.commit for entry in entries])) as blobs:
        distances = [_distance(lines, Counter(blob.splitlines())) for blob in blobs]
    nearest = min(range(len(entries)), key=distances.__getitem__, default=0)
    return entries[nearest] if nearest else None


def _distance(one: Counter[bytes], other: Counter[bytes]) -> int:
    """How many words only one of two files has."""
    first, second = (
        Counter(re.findall(rb"[\w\x80-\xff]+", b"\n".join(lines.elements())))
        for lines in (one - other, other - one)
    )
    return (first - second).total() + (second - first).total()
