"""Prints the shared libraries that the standard library loads, one to a line. It runs as a script.

Homebrew, MacPorts and a Python built against either keep them outside Python's own folder.
"""

import contextlib
import ctypes
import importlib
import os
import sys

_LINKED = "_bz2 _dbm _decimal _hashlib _lzma _sqlite3 _ssl _uuid _zstd binascii pyexpat zlib"


def loaded() -> list[bytes]:
    """The files that the loader has mapped into this process."""
    system: str = sys.platform
    if system == "darwin":
        dyld = ctypes.CDLL(None)
        dyld._dyld_get_image_name.restype = ctypes.c_char_p
        return [dyld._dyld_get_image_name(number) for number in range(dyld._dyld_image_count())]
    with open("/proc/self/maps", "rb") as maps:
        return [line[line.find(b"/") : -1] for line in maps if b".so" in line]


if __name__ == "__main__":
    for module in _LINKED.split():
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    files = {path for path in loaded() if os.path.isfile(path)}
    sys.stdout.buffer.write(b"\n".join(sorted(files)))
