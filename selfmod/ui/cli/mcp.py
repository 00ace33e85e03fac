"""`mcp`, which starts the server if its optional package is there."""

import sys

from selfmod import __version__
from selfmod.app.memory import Memory
from selfmod.errors import SetupError
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.invocation import Invocation


def mcp(call: Invocation) -> int:
    """Serve the program. Standard output belongs to the protocol."""
    memory = Memory(call.program, call.policy)
    memory.current()
    try:
        from selfmod.ui.mcp.server import serve
    except ImportError as error:
        raise SetupError(
            f"Serving MCP needs version 2.4 or later of the `mcp` package ({error}). Install it "
            f"with `{sys.executable} -m pip install 'mcp>=2.4,<3'`, or selfmod's `mcp` extra."
        ) from error
    call.show_warnings(screen_for(sys.stderr))
    serve(memory, __version__)
    return 0
