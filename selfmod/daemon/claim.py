"""No folder has two daemons."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.places import data_folder


@contextmanager
def claimed(top: Path) -> Iterator[None]:
    """It holds its own folder alone, and shares each one above. The kernel frees them."""
    locks = data_folder() / "watchers"
    locks.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        for folder in (top, *top.parents):
            name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
            file = stack.enter_context((locks / name).open("ab"))
            try:
                fcntl.flock(
                    file, fcntl.LOCK_NB | (fcntl.LOCK_EX if folder == top else fcntl.LOCK_SH)
                )
            except BlockingIOError:
                where = f"{top}, or a folder in it" if folder == top else folder
                raise SetupError(f"Another selfmod is already watching {where}.") from None
        yield
