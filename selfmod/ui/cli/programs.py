"""`new`, `run`, `grant` and `mcp`, which work on a program with no model of selfmod's."""

import shlex
import sys

from selfmod import __version__
from selfmod.app import programs
from selfmod.errors import SetupError
from selfmod.models.interface import Notice
from selfmod.program.grants import describe
from selfmod.source.syntax.commands import ToolCall
from selfmod.turn.events import Event, follow
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.display import Display
from selfmod.ui.terminal.screen import screen_for


def new(call: Invocation) -> int:
    arguments, screen = call.arguments, screen_for(sys.stdout)
    if arguments.source is None:
        path = programs.new(arguments.program, arguments.seed)
    else:
        current = call.path if call.session else None
        path = follow(programs.fork(arguments.program, arguments.source, current), _warn)
    screen.say(f"Made {path}")
    advice = f"Talk to it with: selfmod chat {shlex.quote(arguments.program)}"
    if path.is_dir():
        from selfmod.folder.agent.manifest import is_agent
        from selfmod.folder.agent.trust import how_to_trust

        if is_agent(path):
            advice = f"Read its AGENT.md, then start it with: {how_to_trust(path)}"
    screen.say(advice, "faint")
    return 0


def run(call: Invocation) -> int:
    """Run a program's command. Only its output goes to standard output."""
    arguments, status = call.arguments, screen_for(sys.stderr)
    command = ToolCall(arguments.command, tuple(arguments.arguments))
    display = Display(screen_for(sys.stdout), status, status)
    if arguments.at is not None:
        steps = programs.run_at(call.program, command, arguments.at, call.front.approver)
        past = follow(steps, _warn)
        display.output(past.output)
        for remark in past.remarks:
            status.say(remark, "note")
        if past.has_changed_data:
            status.say("Not saved: an old version cannot change.", "faint")
        return 0
    outcome = display.follow(programs.run(call.program, command), "Running")
    if outcome.status != "unchanged":
        display.ended(outcome)
    return outcome.exit_status


def grant(call: Invocation) -> int:
    arguments, screen = call.arguments, screen_for(sys.stdout)
    access = programs.grant(
        call.program, arguments.folder, arguments.network, arguments.variable, arguments.revoke
    )
    screen.say(f"{call.path} may use {describe(access)}.")
    call.show_warnings(screen)
    return 0


def mcp(call: Invocation) -> int:
    """Serve the program to an MCP client. Standard output belongs to the protocol."""
    from selfmod.app.memory import Memory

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


def _warn(event: Event) -> None:
    if isinstance(event, Notice):
        screen_for(sys.stderr).say(event.text, "warning")
