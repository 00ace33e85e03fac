"""The commands of the command line, as slash commands on the chat's program."""

import io
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, redirect_stderr
from functools import partial
from itertools import groupby, islice

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import Parameter, Signature, ToolCall
from selfmod.turn.session import AnySession, Session
from selfmod.ui.chat.commands import Command, common_commands, program_commands
from selfmod.ui.chat.screen import Screen
from selfmod.ui.cli.everyday import everyday_commands, session_commands
from selfmod.ui.cli.frontend import Frontend
from selfmod.ui.cli.invocation import Invocation, open_history
from selfmod.ui.cli.parser import parse, subcommands

_COMMANDS = {
    "/log [--fact TEXT]": "the versions, or when a fact came and went",
    "/show [VERSION]": "what a version changed; --file, all of it",
    "/replay [VERSION]": "step through the history",
    "/undo [VERSION]": "take back a version; --to goes back to one",
    "/run COMMAND": "run a command; --at VERSION, as it was",
    "/new NAME --from @N": "fork this program at version N",
    "/sync [REMOTE]": "exchange versions with a git remote",
    "/forget TEXT": "erase something from the whole history",
    "/import FILE": "add a table's rows --into a collection",
    "/export NAME [FILE]": "write a collection as a table",
    "/grant [--network]": "what commands may reach: --folder DIR, --variable NAME",
    "/test": "run the program's tests and scenarios",
}
_OFFERED_VERSIONS = 20


def command_table(session: Session[StoredProgram], front: Frontend) -> dict[str, Command]:
    """Where a command of the program has the name of one of these, `/run` reaches it."""
    help_, *last = common_commands(session, front.display, partial(command_table, session, front))
    commands = [
        help_,
        *everyday_commands(session, front),
        *session_commands(session, front),
        *shared_commands(session, front, _COMMANDS),
        *program_commands(session),
        *last,
    ]
    table = {each.name: each for each in commands}
    for signature in session.subject.saved.commands if session.subject.saved else ():
        name = f"/run {signature.name}" if f"/{signature.name}" in table else f"/{signature.name}"
        usage = " ".join([name, *map(_placeholder, signature.parameters)])
        run = partial(_run_own, front, signature, usage, session)
        table[name] = Command(usage, signature.purpose, run, is_the_programs=True)
    return table


def shared_commands(
    session: AnySession, front: Frontend, purposes: dict[str, str]
) -> list[Command]:
    """Those that the command line has too."""
    return [
        Command(
            usage, purpose, partial(_run, front, name, session), partial(_suggest, name, session)
        )
        for usage, purpose in purposes.items()
        for name in [usage.split()[0][1:]]
    ]


def _placeholder(parameter: Parameter) -> str:
    word = parameter.name.upper() + "..." * parameter.takes_many
    return word if parameter.is_required else f"[{word}]"


def _run_own(
    front: Frontend,
    signature: Signature,
    usage: str,
    session: Session[StoredProgram],
    screen: Screen,
    typed: str,
) -> int:
    words = ToolCall.parse(f"{signature.name} {typed}").arguments
    if (
        len(words) > (size := len(signature.parameters)) > 0
        and not signature.parameters[-1].takes_many
    ):
        *first, rest = typed.split(None, size - 1)
        words = (*first, rest) if tuple(first) == words[: size - 1] else words  # with its quotes
    needed = sum(each.is_required for each in signature.parameters)
    if len(words) < needed or (words and not signature.parameters):
        raise SetupError(f"Usage: {usage}")
    arguments = Namespace(subcommand="run", command=signature.name, arguments=words, at=None)
    try:
        return Invocation(arguments, session, front).carry_out()
    except BadReply as error:
        raise SelfmodError(f"{error}\nUsage: {usage}" if words else str(error)) from error


def _run(front: Frontend, name: str, session: AnySession, screen: Screen, typed: str) -> int:
    words = list(ToolCall.parse(f"{name} {typed}").arguments)
    if name in ("log", "forget"):
        words = _with_text_joined(words)
    program = [] if name == "new" else [str(session.path)]
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            arguments = parse([name, *program, *words])
    except SystemExit as end:
        if not end.code:  # after --help
            return 0
        cause = complaint.getvalue().rpartition("error: ")[2].strip()
        raise SetupError(f"/{name}: {cause}. `/{name} --help` lists its options.") from None
    try:
        return Invocation(arguments, session, front).carry_out()
    finally:
        if name in ("forget", "sync") or (name == "undo" and session.path.is_dir()):
            session.start_afresh()


def _with_text_joined(words: list[str]) -> list[str]:
    """`/forget my old address` needs no quotes."""
    joined: list[str] = []
    for is_flag, run in groupby(words, lambda word: word.startswith("--")):
        group = list(run)
        if not is_flag and joined[-1:] == ["--allow"]:
            joined.append(group.pop(0))
        joined += group if is_flag or not group else [" ".join(group)]
    return joined


def _suggest(name: str, session: AnySession, earlier: list[str]) -> Iterator[tuple[str, str]]:
    """What may follow the `earlier` words, each with a description."""
    last = earlier[-1] if earlier else ""
    wants_version = last in ("--to", "--at", "--from")
    if wants_version or (not earlier and name in ("show", "replay", "undo")):
        with closing(open_history(session.path).entries()) as entries:
            for entry in islice(entries, _OFFERED_VERSIONS):
                yield f"{'@' * (last == '--from')}{entry.number}", entry.message.subject
    elif isinstance(session.subject, StoredProgram):
        yield from ((each, "") for each in _names(name, session.subject, earlier))
    if not wants_version:
        yield from _options(subcommands()[name])


def _names(name: str, program: StoredProgram, earlier: list[str]) -> list[str]:
    if name == "run" and program.saved and (not earlier or earlier[-2:-1] == ["--at"]):
        return [each.name for each in program.saved.commands]
    if program.saved and (earlier[-1:] == ["--into"] or (name == "export" and not earlier)):
        return list(program.saved.data)
    return (
        program.file.repository.git("remote").splitlines() if name == "sync" and not earlier else []
    )


def _options(parser: ArgumentParser) -> Iterator[tuple[str, str]]:
    for action in parser._actions:
        if action.option_strings and action.dest != "help":
            yield action.option_strings[-1], action.help or ""
