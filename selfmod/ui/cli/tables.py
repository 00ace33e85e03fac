"""`import` and `export`."""

import os
import stat
import sys
from pathlib import Path

from selfmod.app.tables import ImportOptions, export_table, import_table
from selfmod.errors import SetupError
from selfmod.program.importing import CANCELLED
from selfmod.tables.reading import Reading
from selfmod.text import count
from selfmod.turn.events import unless_cancelled
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.screen import screen_for


def import_(call: Invocation) -> int:
    arguments, front = call.arguments, call.front
    if arguments.file == "-" and call.session:
        raise SetupError("In a chat, give the name of a file.")
    file = sys.stdin.buffer if arguments.file == "-" else arguments.file
    options = ImportOptions(
        into=arguments.into,
        format=arguments.format,
        encoding=arguments.encoding,
        keys=tuple(arguments.key),
        reading=Reading(
            tuple(arguments.column),
            arguments.dates,
            arguments.decimal,
            arguments.spending,
            arguments.header,
            arguments.sheet,
        ),
        takes_all=arguments.all,
    )
    steps = import_table(call.program, file, options, call.policy, front.approver)
    if arguments.file == "-":
        front.display.asks_how_to_read = False
    imported = front.display.follow(unless_cancelled(steps), "Loading the program")
    if imported is None:
        front.screen.say(CANCELLED, "faint")
        return 1
    if imported.outcome.status in ("saved", "unchanged"):
        front.screen.say(imported.closing_line(options.into))
    front.display.ended(imported.outcome)
    return imported.outcome.exit_status


def export(call: Invocation) -> int:
    arguments, display = call.arguments, call.front.display
    file = None if arguments.file in (None, "-") else Path(arguments.file).expanduser()
    steps = export_table(call.program, arguments.name, file, arguments.format)
    table = display.follow(steps, "Writing the rows")
    for note in table.notes:
        display.status.say(note, "warning")
    if file:
        replaced = " What it held was replaced." * table.has_replaced_file
        display.status.say(f"Wrote {count(table.rows, 'row')} to {file}.{replaced}")
    elif sys.stdout.isatty() or call.session:
        screen_for(sys.stdout).say(table.text.replace("\r\n", "\n").removesuffix("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(table.encoded() if _stdout_is_new_file() else table.text.encode())
    return 0


def _stdout_is_new_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0
