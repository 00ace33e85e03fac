"""`log` and `show`. They change nothing and run none of the program."""

import json
import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.versions import LogEntry
from selfmod.source.syntax.encoding import readable
from selfmod.storage import private_opener
from selfmod.ui.chat.pager import paged
from selfmod.ui.chat.screen import screen_for, show_lines
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.lines import show_entry

JSON_SCHEMA = 1
Found = tuple[LogEntry, list[str] | None]


def log(call: Invocation) -> int:
    arguments = call.arguments
    if arguments.html:
        return _write_page(call, Path(arguments.html).expanduser())
    with closing(_versions(call)) as versions:
        if arguments.json:
            _print_json(versions)
            return 0
        with paged() as screen:
            entry = None
            for entry, changes in versions:
                show_entry(screen, entry, changes)
            if entry is None:
                screen.say("No change mentions that." if arguments.fact else "No versions yet.")
    return 0


def _versions(call: Invocation) -> Generator[Found, None, None]:
    history, text = call.history, call.arguments.fact
    if text is None:
        return ((entry, None) for entry in history.entries())
    if not text.strip():
        raise SetupError("Give --fact some text to look for.")
    if call.folder:
        from selfmod.history.log import mentioning

        return mentioning(history, text)
    from selfmod.history.log import mentions

    return mentions(history, text)


def _print_json(versions: Iterable[Found]) -> None:
    print(f'{{"schema": {JSON_SCHEMA}, "versions": [', end="")
    for at, (entry, changes) in enumerate(versions):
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
        }
        print("," * bool(at), json.dumps(fields), sep="\n", end="")
    print("]}")


def _write_page(call: Invocation, file: Path) -> int:
    from selfmod.history.page import page

    if call.arguments.fact is not None:
        raise SetupError("--html writes the whole history. Leave out --fact.")
    if file.is_file() and file.suffix.lower() not in (".html", ".htm") and file.stat().st_size:
        raise SetupError(f"{file} exists and is no web page. Choose another name.")
    path = call.path
    pieces = page(call.history, path.parent.name if path.stem == "program" else path.name)
    head = next(pieces)
    with open(file, "w", encoding="utf-8", opener=private_opener) as stream:
        stream.write(head)
        stream.writelines(pieces)
    screen_for(sys.stdout).say(f"Wrote {file}")
    return 0


def show(call: Invocation) -> int:
    from selfmod.source.diff.summary import unified

    history = call.history
    entry = history.find(call.arguments.version)
    if call.folder:
        return _show_of_folder(call, entry)
    content = history.content(entry.commit)
    if call.arguments.file:
        if content is None:
            raise SelfmodError(f"The program's file is not in {entry}.")
        return _show_file(content)
    with paged() as screen:
        show_entry(screen, entry)
        show_lines(screen, unified(readable(history.content_before(entry)), readable(content)))
    return 0


def _show_of_folder(call: Invocation, entry: LogEntry) -> int:
    from selfmod.history.log import patch

    if call.arguments.file:
        raise SetupError(f"--file is for a program. For a folder: git show {entry.commit[:7]}:PATH")
    with paged() as screen:
        show_entry(screen, entry)
        show_lines(screen, patch(call.history, entry))
    return 0


def _show_file(content: bytes) -> int:
    if sys.stdout.isatty():
        with paged() as screen:
            screen.say(readable(content).removesuffix("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    return 0
