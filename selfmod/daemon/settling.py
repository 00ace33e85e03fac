"""Which files count, and when one is whole."""

import fcntl
import os
import re
import signal
import sys
from pathlib import Path

_TEMPORARY = re.compile(
    r"\..*|~\$.*|.*~|#.*#|4913|Icon\r|thumbs\.db|desktop\.ini|__MACOSX|__pycache__|node_modules"
    r"|.*\.(sw[opx]|te?mp|part|partial|filepart|crdownload|download|opdownload|!qb|!ut|crswap)"
    r"|.*___jb_(tmp|old)___|~syncthing~.*",
    re.IGNORECASE | re.DOTALL,
)


def is_passed_over(name: str) -> bool:
    """Hidden, or an editor's or a download's. That goes for folders too."""
    return bool(_TEMPORARY.fullmatch(name))


def is_being_written(path: Path) -> bool:
    """Linux refuses a lease on a file that is open for writing. Elsewhere it cannot be told."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end this process
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
