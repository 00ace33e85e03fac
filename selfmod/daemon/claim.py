"""No folder has two daemons."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.lock import claimed
from selfmod.places import data_folder


@contextmanager
def as_only_watcher(top: Path) -> Iterator[None]:
    """It holds its own folder alone, and shares each one above. The kernel frees them."""
    with ExitStack() as stack:
        for folder in (top, *top.parents):
            lock = data_folder() / "watchers" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
            if not stack.enter_context(claimed(lock, is_shared=folder != top)):
                where = f"{top}, or a folder in it" if folder == top else folder
                raise SetupError(f"Another selfmod is already watching {where}.")
        yield
