"""`import` and `export`."""

import codecs
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError
from selfmod.git.repository import require_settled
from selfmod.program.importing import Import
from selfmod.program.languages.interface import SUFFIXES
from selfmod.storage import replace_file
from selfmod.tables.adding import Order
from selfmod.tables.files import format_in, format_of, read_text
from selfmod.tables.table import Remarks, listed
from selfmod.tables.writing import written
from selfmod.text import count
from selfmod.turn.approval import settle
from selfmod.turn.overwritten import offer_back
from selfmod.turn.transcript import exchange
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.invocation import Invocation


def import_(call: Invocation) -> int:
    arguments, front, remarks = call.arguments, call.front, Remarks()
    if call.path.suffix in SUFFIXES:
        raise SetupError(f"`import` works on Python programs, and {call.path.name} is not one.")
    source = "standard input" if arguments.file == "-" else Path(arguments.file).name
    with _naming(source):
        text = _read(call, remarks)
        format = arguments.format or format_of(arguments.file) or format_in(text)
        reading = arguments.dates, arguments.decimal, tuple(arguments.column)
        order = Order(text, format, arguments.into, tuple(arguments.key), *reading)
        require_settled(call.program.file.repository)
        call.program.current()
        front.display.follow(offer_back(call.program, bool(front.person)), "Loading the program")
        importing = Import(call.program, order, source, remarks)
        proposal = front.display.follow(importing.propose(), "Loading the program")
    outcome = front.display.follow(settle(importing, proposal, call.policy), "Saving")
    if outcome.commit:
        call.program.records.remember(exchange(proposal.origin.request, outcome))
    if outcome.status in ("saved", "unchanged"):
        front.screen.say(
            f"Added {count(importing.added, 'row')} to {order.into}, skipped {importing.skipped:,}."
        )
    front.display.ended(outcome)
    return outcome.exit_status


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except SelfmodError as error:
        raise SelfmodError(f"Nothing was imported from {source}. {error}") from error


def _read(call: Invocation, remarks: Remarks) -> str:
    name, encoding = call.arguments.file, call.arguments.encoding
    if name == "-":
        if call.session:
            raise SetupError("In a chat, give the name of a file.")
        return read_text(sys.stdin.buffer, encoding, remarks)
    try:
        with Path(name).expanduser().open("rb") as file:
            return read_text(file, encoding, remarks)
    except OSError as error:
        raise SetupError(f"Cannot read {name}: {error.strerror}.") from error


def export(call: Invocation) -> int:
    arguments = call.arguments
    file = None if arguments.file in (None, "-") else Path(arguments.file).expanduser()
    format = arguments.format or (format_of(file.name) if file else "csv")
    if file:
        _require_expendable(file, call.path)
    if format is None:
        raise SetupError(f"End {file} with .csv, .tsv, .json or .jsonl, or give --format.")
    data = call.program.current().data
    collections = {name: value for name, value in data.items() if value.is_collection}
    if arguments.name not in collections:
        others = f"It has {listed(collections)}." if collections else "It has none."
        raise SetupError(f"The program has no collection `{arguments.name}`. {others}")
    value = collections[arguments.name]
    text = call.front.display.follow(written(arguments.name, value, format), "Writing the rows")
    if file:
        replaced = " What it held was replaced." * (file.is_file() and file.stat().st_size > 0)
        _write(file, _encoded(text, format))
        rows = count(len(value.items), "row")
        call.front.display.status.say(f"Wrote {rows} to {file}.{replaced}")
    elif sys.stdout.isatty() or call.session:
        screen_for(sys.stdout).say(text.replace("\r\n", "\n").removesuffix("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(_encoded(text, format) if _goes_to_a_file() else text.encode())
    return 0


def _require_expendable(file: Path, program: Path) -> None:
    if file.exists() and file.samefile(program):
        raise SetupError(f"{file} is the program itself. Choose another name.")
    real = file.resolve()
    if ".git" in real.parts:
        raise SetupError(f"{file} is inside a git repository's own folder. Choose another place.")
    is_table = format_of(real.name) or real.suffix == ".txt"
    if file.is_file() and file.stat().st_size and not is_table:
        raise SetupError(f"{file} exists and is no table. Choose another name.")
    if file.is_file() and not os.access(file, os.W_OK):
        raise SetupError(f"{file} is read-only. Make it writable, or choose another name.")
    if file.is_dir() or not real.parent.is_dir():
        raise SetupError(f"Cannot write {file}. Name a file, in a folder that exists.")


def _encoded(text: str, format: str) -> bytes:
    """Without a byte-order mark, Excel reads UTF-8 as the local code page."""
    needs_mark = format in ("csv", "tsv") and not text.isascii()
    return codecs.BOM_UTF8 * needs_mark + text.encode()


def _goes_to_a_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def _write(file: Path, content: bytes) -> None:
    if file.exists() and not file.is_file():  # a pipe or a device
        file.write_bytes(content)
    else:
        replace_file(file.resolve(), content)
