"""Runs a command at the lowest priority, until it ends or a file is locked: `FILE COMMAND...`.

It is a script that leads its own process group. It imports next to nothing, since it starts beside
a turn, and it keeps its own priority, so that it can stop the command promptly on a busy machine.
"""

import fcntl
import os
import sys
import time

_CHECK_SECONDS = 0.05
_SIGKILL = 9


def main(file: str, *command: str) -> None:
    if not (child := os.fork()):
        os.nice(19)
        os.execvp(command[0], command)
    try:
        while not os.waitpid(child, os.WNOHANG)[0]:
            with open(file, "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            time.sleep(_CHECK_SECONDS)
    except OSError:  # it is locked, or gone with its folder
        os.killpg(os.getpid(), _SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
