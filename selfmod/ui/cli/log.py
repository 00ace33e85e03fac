"""`log`, `show` and `replay`, which change nothing. Imports stay light, for a quick `log`."""

import json
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from selfmod.app import log as versions
from selfmod.errors import SetupError
from selfmod.git.versions import LogEntry
from selfmod.source.syntax.encoding import readable
from selfmod.text import count
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.lines import entry_lines
from selfmod.ui.terminal.screen import Screen, is_interactive, paged, screen_for, show_lines

if TYPE_CHECKING:
    from selfmod.history.rerun import Rerun

JSON_SCHEMA = 1


def log(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.html:
        return _write_page(call, Path(arguments.html).expanduser())
    if top := call.folder_of_agents:
        from selfmod.app.journeys import log_agents

        listed = log_agents(top, arguments.fact)
    else:
        listed = versions.log(call.history, arguments.fact)
    with closing(listed) as found:
        if arguments.json:
            _print_json(found)
            return 0
        with paged() as screen:
            entry = None
            for entry, changes, agent in found:
                _show_entry(screen, entry, changes, beside=agent)
            if entry is None:
                screen.say("No change mentions that." if arguments.fact else "No versions yet.")
    return 0


def _print_json(found: Iterable[versions.Logged]) -> None:
    """Print one object, a version at a time, so that a long history is never held whole."""
    print(f'{{"schema": {JSON_SCHEMA}, "versions": [', end="")
    for at, (entry, changes, agent) in enumerate(found):
        message = entry.message
        fields = {
            "number": entry.number,
            "commit": entry.commit,
            "time": entry.time.isoformat(),
            "author": entry.author,
            "kind": message.kind,
            "request": message.request,
            "changes": message.changes if changes is None else changes,
            "notes": message.notes,
            "model": message.model or None,
            "tool_call": message.tool_call or None,
        } | ({"agent": agent} if agent else {})
        print("," * bool(at), json.dumps(fields), sep="\n", end="")
    print("]}")


def _write_page(call: Invocation, file: Path) -> int:
    if call.arguments.fact is not None:
        raise SetupError("--html writes the whole history. Leave out --fact.")
    if folder := call.folder or call.folder_of_agents:
        raise SetupError(f"--html is for a program, and {folder} is a folder. Leave it out.")
    name = call.path.parent.name if call.path.stem == "program" else call.path.name
    versions.write_page(call.history, name, file)
    screen_for(sys.stdout).say(f"Wrote {file}")
    return 0


def show(call: Invocation) -> int:
    if top := call.folder_of_agents:
        from selfmod.app.journeys import read_journeys

        journeys = read_journeys(top)
        agent, entry = journeys.find(call.arguments.version)
        history, beside = versions.open_history(agent), journeys.named(agent)
    else:
        history, beside = call.history, ""
        entry = history.find(call.arguments.version)
    if call.arguments.file:
        return _show_file(versions.file_at(history, entry))
    lines = versions.diff(history, entry)
    with paged() as screen:
        _show_entry(screen, entry, beside=beside)
        show_lines(screen, lines)
    return 0


def _show_file(content: bytes) -> int:
    if sys.stdout.isatty():
        with paged() as screen:
            screen.say(readable(content).removesuffix("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    return 0


def replay(call: Invocation) -> int:
    arguments = call.arguments
    call.refuse_folder()
    if arguments.model or arguments.base_url:
        return _replay_with_model(call)
    first = call.history.find(arguments.version or "1")
    if is_interactive():
        from selfmod.ui.terminal.stepper import Stepper

        Stepper(call.history, first.number).run()
        return 0
    with paged() as screen, closing(versions.growth(call.history, first)) as sized:
        for entry, size in sized:
            _show_entry(screen, entry, beside=count(size, "byte"))
    return 0


def _replay_with_model(call: Invocation) -> int:
    from selfmod.app.history import rerun
    from selfmod.ui.terminal.display import describe_usage

    screen, display = call.front.screen, call.front.display

    def report(result: "Rerun") -> None:
        line = f"{result.status:<9}  {result.entry.number}  {result.entry.message.subject}"
        screen.say(line, "faint" if result.status == "same" else "bold")
        show_lines(screen, result.differences)
        if result.error:
            screen.say(result.error, "warning")

    with call.meter() as meter:
        first_call, info = len(meter.calls), meter.model.info
        display.status.say(
            f"Replaying on a scratch copy with {info.name}, at {info.destination}. "
            "- is only in the recorded data, and + only in this model's.",
            "faint",
        )
        steps = rerun(call.program, call.arguments.version, meter, call.options, report)
        statuses = display.quietly(steps, "Replaying")
    totals = ", ".join(f"{number:,} {status}" for status, number in statuses.items())
    screen.say(
        f"{count(statuses.total(), 'request')}: {totals}." if statuses else "No requests to replay."
    )
    display.status.say(describe_usage(meter.total(first_call)), "faint")
    return int(statuses.total() > statuses["same"])


def _show_entry(
    screen: Screen, entry: LogEntry, changes: Iterable[str] | None = None, beside: str = ""
) -> None:
    for text, style in entry_lines(entry, changes, beside):
        screen.say(text, style)
    screen.say("")
