"""A stand-in for a disk that ignores case, as this process sees it. Git sees the real one."""

import builtins
import io
import os

_TAKE_A_PATH = "access chmod listdir lstat mkdir open readlink rmdir scandir stat unlink"
_TAKE_TWO = "link rename replace"


def ignore_case_below(root, monkeypatch):
    """Have every call on a path below `root` find a name in any case. Listings keep their case."""
    listdir = os.listdir

    def found(path):
        if isinstance(path, int) or not os.fsdecode(path).startswith(f"{root}/"):
            return path
        spelled = str(root)
        for name in os.fsdecode(path).removeprefix(f"{root}/").split("/"):
            try:
                listed = {other.lower(): other for other in listdir(spelled)}
            except OSError:
                listed = {}
            spelled += f"/{listed.get(name.lower(), name)}"
        return spelled

    def patch(module, name, paths):
        real = getattr(module, name)

        def call(*given, **options):
            return real(*map(found, given[:paths]), *given[paths:], **options)

        monkeypatch.setattr(module, name, call)

    for name in _TAKE_A_PATH.split():
        patch(os, name, 1)
    for name in _TAKE_TWO.split():
        patch(os, name, 2)
    for module in (builtins, io):
        patch(module, "open", 1)
