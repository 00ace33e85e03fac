"""Runs a script in the sandbox with no audit hook, so that only the kernel can refuse it.

The tests put this file in a copy of the package, since a task must be one of its modules.
"""

import json
import sys
from pathlib import Path


def prepare(report):
    script = Path("script").read_text()

    def run():
        try:
            exec(script, {})
        except BaseException as error:
            print(repr(error))
        sys.stdout.flush()

    return run


if __name__ == "__main__":
    from selfmod.sandbox.access import Access, Limits
    from selfmod.sandbox.run import Task, run_confined

    access, seconds = json.loads(sys.argv[1])
    limits = Limits(seconds, 1_000_000_000, 1_000)
    files = {"script": sys.stdin.buffer.read()}
    result = run_confined(Task("selfmod.probe_task", files, limits, Access(**access)))
    assert not result.unconfined, result.unconfined
    print(result.stopped or result.output, end="")
