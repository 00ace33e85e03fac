"""Paths that may have changed. They only say where to look."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

from selfmod.daemon.log import Log
from selfmod.folder.files import is_passed_over

_NETWORK = re.compile(r"nfs\d?|cifs|smb.*|9p|afs|ceph|davfs|vboxsf|virtiofs|drvfs|fuse\..*")
_POLL_MILLISECONDS = 5_000


def is_on_a_network(top: Path) -> bool:
    """Whether it is on such a drive, or holds one. Only Linux tells."""
    kinds = {}
    with suppress(OSError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, place, kind, *_ = line.split()
            place = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), place)
            kinds[Path(os.fsdecode(place))] = kind.decode()
    own = [each for each in (top, *top.parents) if each in kinds][:1]
    below = [each for each in kinds if top in each.parents and not is_hidden_in(top, each)]
    return any(_NETWORK.fullmatch(kinds[each]) for each in own + below)


def is_hidden_in(top: Path, path: Path) -> bool:
    return any(map(is_passed_over, path.parts[len(top.parts) :]))


class FileEvents:
    def __init__(self, top: Path, polls: bool, log: Log) -> None:
        self._top, self._polls, self._log = top, polls, log
        self._paths: set[Path] = set()
        self._changed = threading.Condition()

    def take(self, patience: float) -> set[Path]:
        with self._changed:
            self._changed.wait_for(lambda: self._paths, patience)
            paths, self._paths = self._paths, set()
        return paths

    def gather(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._listen(stop)
            except RuntimeError:  # watchfiles gives up at a name that is not UTF-8
                self._add({self._top})
                stop.wait(2)
            except OSError as error:
                cause = f"Changes cannot be listened for, so it is polled: {error}"
                self._log.seldom(self._top, cause, "warning")
                stop.wait(5 * self._polls)
                self._polls = True

    def _listen(self, stop: threading.Event) -> None:
        from watchfiles import watch

        batches = watch(
            self._top,
            watch_filter=lambda _, path: "/.git/" not in path[len(str(self._top)) :],
            debounce=300,
            step=100,
            stop_event=stop,
            rust_timeout=2_000,
            yield_on_timeout=True,
            force_polling=self._polls or None,
            poll_delay_ms=_POLL_MILLISECONDS,
            ignore_permission_denied=True,
        )
        missed = {self._top}  # whatever came before the listening began
        for batch in batches:
            paths = {Path(path) for _, path in batch}
            self._add(missed | {each for each in paths if not is_hidden_in(self._top, each)})
            missed = set()

    def _add(self, paths: set[Path]) -> None:
        with self._changed:
            self._paths |= paths
            self._changed.notify()
