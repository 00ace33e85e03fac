"""The `selfmod` command: it parses, runs a handler, and turns errors into exit statuses."""

import gc
import io
import os
import sys

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.storage import use_private_umask
from selfmod.text import inert
from selfmod.ui.cli.parser import parse

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_END_SOON = "ask", "run", "import", "export"
_RUN_CODE = "ask", "chat", "run", "import", "undo"


def main() -> int:
    use_private_umask()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if "_ARGCOMPLETE" in os.environ:
        from selfmod.ui.cli.setup import complete

        complete()
    try:
        arguments = parse(sys.argv[1:])
        if os.name != "posix":
            raise SetupError("selfmod runs on Linux and macOS. On Windows, use WSL.")
        # A large program is millions of objects with no cycles, and scanning them is slow.
        gc.set_threshold(0 if arguments.subcommand in _END_SOON else 100_000)
        if sys.platform == "linux" and arguments.subcommand in _RUN_CODE:
            from selfmod.sandbox.fork_server import server_for

            server_for("selfmod.program.confined.worker")  # it starts during the imports below
        from selfmod.ui.cli import lazy_methods

        lazy_methods.install()
        from selfmod.ui.cli.invocation import Invocation

        status = Invocation(arguments).carry_out()
        sys.stdout.flush()
        gc.freeze()  # spares the interpreter a last scan as it exits
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (SelfmodError, OSError) as error:
        print(f"selfmod: {inert(explain(error))}", file=sys.stderr)
        return 2 if isinstance(error, SetupError) else 1
    except KeyboardInterrupt:
        print("selfmod: stopped.", file=sys.stderr)
        return _INTERRUPTED
