"""The chat's slash commands. To add one, write its function and give it a row in `COMMANDS`.

A row with no function is a command of the command line, which is run on the chat's subject.
"""

import io
import os
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, redirect_stderr, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from selfmod.app.log import open_history
from selfmod.app.programs import program_warnings
from selfmod.app.session import find_model, switch_model
from selfmod.errors import BadReply, SelfmodError, SetupError, explain
from selfmod.models.choose import DEFAULT_CLAUDE
from selfmod.models.interface import Model, prompt_tokens
from selfmod.models.prices import how_to_state_price
from selfmod.paths import config_file, from_home
from selfmod.program.assistant import ProgramAssistant, read_prompt
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import Parameter, Signature, ToolCall
from selfmod.source.values import Data, Value
from selfmod.text import count, dollars, one_line, shorten
from selfmod.turn.meter import has_price
from selfmod.turn.session import AnySession
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse, subcommands
from selfmod.ui.terminal.display import Frontend, describe_usage
from selfmod.ui.terminal.screen import Screen, paged, show_lines
from selfmod.ui.terminal.values import cell, table_rows

if TYPE_CHECKING:
    from selfmod.program.search import Recalled

_LATEST_ITEMS = 15
_MOST_FOUND = 10
_MOST_BESIDE_MATCHES = 3
_LONGEST_FOUND = 400  # characters
_LONGEST_FIELD = 60
_OFFERED_VERSIONS = 20
_FIRST_IN_A_WORKSPACE = "/help", "/steps", "/context", "/cost", "/quit"
_KEYS = """
Anything else is a request, such as "add apples to my grocery list".
Enter sends, Alt-Enter starts a new line, and a paste may have many lines.
Up recalls a request. Ctrl-C ends the turn, and Ctrl-D the chat."""
_SWITCHING = f"""To switch for this chat, type one of these:
  /model {DEFAULT_CLAUDE}
  /model openai:NAME [--base-url URL]
  /model local
To switch for good, set `model` and `base_url` in {{}}."""

Suggestions = Iterable[tuple[str, str]]  # words for the Tab key, each with a description


@dataclass
class Chat:
    """What a slash command works on."""

    session: AnySession
    front: Frontend
    base_url: str | None = None  # the latest that was given, in place of the config's

    @property
    def screen(self) -> Screen:
        return self.front.screen

    @property
    def program(self) -> StoredProgram | None:
        """The subject, unless that is a workspace."""
        return self.session.subject if isinstance(self.session.subject, StoredProgram) else None


@dataclass(frozen=True)
class Command:
    """A slash command.

    `function` gets what was typed after the name. It may return an exit status, or a request to
    put to the model. `suggest` gets the words before the cursor, after the name.
    """

    usage: str
    purpose: str
    function: Callable[[Chat, str], str | int | None] | None = None
    suggest: Callable[[Chat, list[str]], Suggestions] | None = None
    only: Literal["program", "workspace"] | None = None
    takes_file: bool = False
    is_from_program: bool = False

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def summary(self) -> str:
        return self.purpose.partition("\n")[0]

    def run(self, chat: Chat, typed: str) -> str | int | None:
        if self.function:
            return self.function(chat, typed)
        return _run_subcommand(self.name[1:], chat, typed)

    def suggestions(self, chat: Chat, earlier: list[str]) -> Suggestions:
        if self.function:
            return self.suggest(chat, earlier) if self.suggest else ()
        return _suggest_for_subcommand(self.name[1:], chat, earlier)


def available(chat: Chat) -> dict[str, Command]:
    """The commands that the chat has at the moment, by name: selfmod's, then the program's own."""
    program = chat.program
    rows = [row for row in COMMANDS if row.only in (None, "program" if program else "workspace")]
    if not program:
        rows.sort(key=lambda row: row.name not in _FIRST_IN_A_WORKSPACE)
    commands = {row.name: row for row in rows}
    for signature in program.saved.commands if program and program.saved else ():
        is_taken = f"/{signature.name}" in commands
        name = f"/run {signature.name}" if is_taken else f"/{signature.name}"
        usage = " ".join([name, *map(_placeholder, signature.parameters)])
        run = partial(_run_programs_own, signature, usage)
        commands[name] = Command(usage, signature.purpose, run, is_from_program=True)
    return commands


def describe_model(session: AnySession) -> str:
    """The model's name, and where it takes the subject."""
    info = session.meter.model.info
    where = "stays on" if info.stays_local else "is sent to"
    return f"{info.name} (the {session.assistant.NOUN} {where} {info.destination})"


def _help(chat: Chat, typed: str) -> None:
    screen, commands = chat.screen, available(chat)
    if typed:
        name = f"/{typed.removeprefix('/')}"
        if name not in commands:
            raise SetupError(f"There is no command {name}.")
        screen.say(commands[name].usage, "bold")
        screen.say(commands[name].purpose)
        return
    built_in, own = [["", ""]], [["", ""]]
    for command in commands.values():
        (own if command.is_from_program else built_in).append([command.usage, command.summary])
    screen.table(built_in)
    if own[1:]:
        screen.say("\nThis program's commands, which cost no tokens:", "bold")
        screen.table(own)
    screen.say(_KEYS, "faint")


def _data(chat: Chat, name: str) -> None:
    data = chat.session.subject.current().data
    if not name:
        _show_overview(chat.screen, data)
    elif name not in data:
        raise SetupError(f"There is no `{name}`. The program has {', '.join(data) or 'no data'}.")
    else:
        with paged() as pages:
            _show_collection(pages, name, data[name])


def _show_overview(screen: Screen, data: Data) -> None:
    """Show the single values, then the latest items of each collection."""
    collections = [name for name, value in data.items() if value.is_collection]
    if lone := [[name, cell(data[name])] for name in data if name not in collections]:
        screen.table([["", ""], *lone])
    for at, name in enumerate(collections):
        if at or lone:
            screen.say("")
        _show_collection(screen, name, data[name], _LATEST_ITEMS)
    if not data:
        screen.say("The program has no data yet.")


def _show_collection(screen: Screen, name: str, value: Value, latest: int = 0) -> None:
    if not value.is_collection:
        screen.say(f"{name}  {cell(value)}")
        return
    screen.say(f"{name} ({count(len(value.items), 'item') if value.items else 'empty'})", "bold")
    if value.items:
        screen.table(table_rows(value.keys[-latest:], value.items[-latest:]))
    if 0 < latest < len(value.items):
        screen.say(f"These are the last {latest}. `/data {name}` shows all.", "faint")


def _data_names(chat: Chat, earlier: list[str]) -> Suggestions:
    saved = chat.session.subject.saved
    return [(name, "") for name in saved.data] if saved and not earlier else ()


def _search(chat: Chat, typed: str) -> None:
    assistant, screen = chat.session.assistant, chat.screen
    assert isinstance(assistant, ProgramAssistant)
    if not typed:
        raise SetupError("Say what to look for, as in `/search spare key`.")
    # The two methods take turns, so twice as many are needed for a full table of matches.
    facts, remark = assistant.search.answer(assistant.subject.current(), typed, 2 * _MOST_FOUND)
    matches = [fact for fact in facts if fact.is_match][:_MOST_FOUND]
    nearest = [fact for fact in facts if not fact.is_match]
    if matches:
        _show_facts(screen, matches)
    if matches and nearest:
        screen.say("\nNear in meaning, and perhaps unrelated:", "bold")
        _show_facts(screen, nearest[:_MOST_BESIDE_MATCHES])
    elif nearest:
        screen.say("No fact has those words. Near in meaning, and perhaps unrelated:", "bold")
        _show_facts(screen, nearest[:_MOST_FOUND])
    elif not matches:
        screen.say("Nothing was found.")
    if remark:
        screen.say(remark, "faint")


def _show_facts(screen: Screen, facts: "list[Recalled]") -> None:
    """Show a table of facts. Their text comes last, so that a long one moves no other column."""
    rows = [["where", "added", "by", "what"]]
    for fact in facts:
        day = f"{fact.time:%Y-%m-%d}" if fact.time else ""
        rows.append([fact.where, day, fact.author or "", _in_brief(fact.value)])
    has_origins = any(fact.time for fact in facts)
    screen.table(rows if has_origins else [[where, what] for where, _, _, what in rows])


def _in_brief(value: Value) -> str:
    """A value on one line. A record starts with its first text, and leaves out its empty fields."""
    if value.kind != "record" or not value.items or value.items[0].kind != "str":
        return shorten(one_line(cell(value)), _LONGEST_FOUND)
    rest = [
        f"{cell(key)}: {shorten(cell(field), _LONGEST_FIELD)}"
        for key, field in zip(value.keys[1:], value.items[1:], strict=True)
        if cell(field) not in ("", "False")
    ]
    first = _in_brief(value.items[0])
    return one_line(f"{first} ({', '.join(rest)})") if rest else first


def _edit(chat: Chat, typed: str) -> None:
    program, screen, approver = chat.session.subject, chat.screen, chat.front.approver
    if approver is None:
        raise SetupError("/edit needs a terminal.")
    before = program.saved
    while True:
        approver.open_editor(program.path)
        try:
            after = program.current(edited_from=before)
            break
        except SelfmodError as error:
            screen.say(explain(error), "error")
            if not approver.confirms("Edit it again?", default=True):
                return
    if before and after.content != before.content:
        show_lines(screen, after.since(before).summary())
    screen.say("Nothing changed." if after is before else "Saved, as edited by hand.", "faint")
    for warning in program_warnings(program):
        screen.say(warning, "warning")


def _attach(chat: Chat, typed: str) -> None:
    session = chat.session
    if typed:
        for note in session.attach(_dropped_file(typed)):
            chat.screen.say(note, "warning")
        names = ", ".join(file.name for file in session.attached)
        chat.screen.say(f"Your next request goes with {names}.", "faint")
    else:
        session.attached = []
        chat.screen.say("Nothing is attached. `/attach FILE` adds a file.", "faint")


def _dropped_file(typed: str) -> Path:
    """The file that was typed, or dropped on the terminal, which quotes or escapes its name."""
    plain = Path(os.path.expanduser(typed))
    with suppress(ValueError):
        if not os.path.exists(plain) and len(words := shlex.split(typed)) == 1:
            return Path(os.path.expanduser(words[0]))
    return plain


def _model(chat: Chat, typed: str) -> None:
    if typed:
        name, url = _name_and_url(typed)
        # Or else a chat with a server of the user's own would move to OpenAI.
        same_server = chat.base_url if name.startswith("openai:") else None
        switch_model(chat.session, _prepared_model(chat, name, url or same_server))
        chat.base_url = url or chat.base_url
    chat.screen.say(describe_model(chat.session))
    if not typed:
        chat.screen.say(_SWITCHING.format(from_home(config_file())), "faint")


def _name_and_url(typed: str) -> tuple[str, str | None]:
    """What follows `/model`. A URL that was taken for part of a name would be ignored."""
    is_free_text = typed.lstrip("'\"").startswith(("cmd:", "gguf:"))
    spaced = typed if is_free_text else typed.replace("--base-url=", "--base-url ")
    match ToolCall.parse(f"model {spaced}").arguments:
        case [name] if not name.startswith("-"):
            return name, None
        case _ if is_free_text:
            return typed, None
        case [name, "--base-url", url] | ["--base-url", url, name]:
            return name, url
    raise SetupError("Type `/model MODEL`, or `/model MODEL --base-url URL`.")


def _prepared_model(chat: Chat, name: str, url: str | None) -> Model:
    """The model of that name, provided that the chat's subject may be sent to it."""
    require_may_send = chat.session.assistant.require_may_send
    if chat.front.approver:
        from selfmod.ui.terminal.model_choice import ModelChooser

        return ModelChooser(chat.front, require_may_send).named(name, url).model
    chat.front.fetch(model := find_model(name, url))
    require_may_send(model.info)
    return model


def _model_names(chat: Chat, earlier: list[str]) -> Suggestions:
    return () if earlier else [("local", ""), (DEFAULT_CLAUDE, ""), ("openai:", "")]


def _tidy(chat: Chat, typed: str) -> str:
    return f"{read_prompt('tidy')} {typed}".strip()


def _always(chat: Chat, typed: str) -> None:
    records = chat.session.subject.records
    if typed not in ("", "on", "off"):
        raise SetupError("Say `/always on` or `/always off`.")
    if typed:
        records.approve_additions(typed == "on")
    asked = "saved without asking" if records.approves_additions else "shown for approval"
    chat.screen.say(f"Additions to this program are {asked}.")


def _steps(chat: Chat, typed: str) -> None:
    if not (steps := chat.front.display.steps):
        chat.screen.say("No code has run in this chat yet.", "faint")
        return
    with paged() as pages:
        for step in steps:
            pages.code(step.code)
            pages.step("printed:" if step.output.strip() else "printed nothing", step.output)


def _context(chat: Chat, typed: str) -> None:
    screen, transcript, assistant = chat.screen, chat.session.catch_up(), chat.session.assistant
    rules = "rules and examples" if transcript.rules.messages else "rules"
    sizes = {
        rules: prompt_tokens(transcript.rules),
        **assistant.sizes(transcript),
        "exchanges since": transcript.exchanged_tokens,
    }
    width = max(20, *(len(part) + 2 for part in sizes))
    for part, tokens in {**sizes, "in all": sum(sizes.values())}.items():
        screen.say(f"{part:<{width}}{tokens:>8,}")
    screen.say(f"Estimated tokens. The window holds {transcript.info.context_tokens:,}.", "faint")
    if isinstance(assistant, ProgramAssistant):
        folded = ", ".join(sorted(filter(None, assistant.view.folded)))
        screen.say(f"Folded: {shorten(folded, 400)}" if folded else "All of its data is sent.")


def _cost(chat: Chat, typed: str) -> None:
    screen, meter = chat.screen, chat.session.meter
    if typed:
        try:
            meter.cap = None if typed == "off" else dollars(typed)
        except ValueError:
            raise SetupError(
                "Give the cap in dollars, as in `/cost 0.50`, or `/cost off`."
            ) from None
    screen.say(f"This chat: {count(len(meter.calls), 'call')}, {describe_usage(meter.total())}")
    if not has_price(meter.model):
        cure = how_to_state_price(meter.model.info.name)
        screen.say(f"The price of this model is not known. {cure}", "faint")
    screen.say(f"Spending cap: ${meter.cap:g}" if meter.cap else "No spending cap.", "faint")


def _quit(chat: Chat, typed: str) -> None:
    raise EOFError


def _run_programs_own(signature: Signature, usage: str, chat: Chat, typed: str) -> int:
    """Run one of the program's commands. Its last parameter takes the rest of the line."""
    words = ToolCall.parse(f"{signature.name} {typed}").arguments
    if (
        len(words) > (size := len(signature.parameters)) > 0
        and not signature.parameters[-1].takes_many
    ):
        *first, rest = typed.split(None, size - 1)
        words = (*first, rest) if tuple(first) == words[: size - 1] else words  # with its quotes
    needed = sum(parameter.is_required for parameter in signature.parameters)
    if len(words) < needed or (words and not signature.parameters):
        raise SetupError(f"Usage: {usage}")
    arguments = Namespace(subcommand="run", command=signature.name, arguments=words, at=None)
    try:
        return Invocation(arguments, chat.session, chat.front).carry_out()
    except BadReply as error:
        raise SelfmodError(f"{error}\nUsage: {usage}" if words else str(error)) from error


def _placeholder(parameter: Parameter) -> str:
    word = parameter.name.upper() + "..." * parameter.takes_many
    return word if parameter.is_required else f"[{word}]"


def _run_subcommand(name: str, chat: Chat, typed: str) -> int:
    """Run a command of the command line, on the chat's subject."""
    session, words = chat.session, list(ToolCall.parse(f"{name} {typed}").arguments)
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
        return Invocation(arguments, session, chat.front).carry_out()
    finally:
        if name in ("forget", "sync") or (name == "undo" and not chat.program):
            session.start_afresh()


def _with_text_joined(words: list[str]) -> list[str]:
    """The words with each run between flags as one, so `/forget my old address` needs no quotes."""
    joined: list[str] = []
    for is_flag, run in groupby(words, lambda word: word.startswith("--")):
        group = list(run)
        if not is_flag and joined[-1:] == ["--allow"]:
            joined.append(group.pop(0))
        joined += group if is_flag or not group else [" ".join(group)]
    return joined


def _suggest_for_subcommand(name: str, chat: Chat, earlier: list[str]) -> Iterator[tuple[str, str]]:
    last = earlier[-1] if earlier else ""
    wants_version = last in ("--to", "--at", "--from")
    if wants_version or (not earlier and name in ("show", "replay", "undo")):
        with closing(open_history(chat.session.path).entries()) as entries:
            for entry in islice(entries, _OFFERED_VERSIONS):
                yield f"{'@' * (last == '--from')}{entry.number}", entry.message.subject
    elif chat.program:
        yield from ((word, "") for word in _names_in(chat.program, name, earlier))
    for action in () if wants_version else subcommands()[name]._actions:
        if action.option_strings and action.dest != "help":
            yield action.option_strings[-1], action.help or ""


def _names_in(program: StoredProgram, name: str, earlier: list[str]) -> list[str]:
    """The program's commands, collections or remotes, whichever the subcommand takes next."""
    if name == "run" and program.saved and (not earlier or earlier[-2:-1] == ["--at"]):
        return [command.name for command in program.saved.commands]
    if program.saved and (earlier[-1:] == ["--into"] or (name == "export" and not earlier)):
        return list(program.saved.data)
    if name == "sync" and not earlier:
        return program.file.repository.git("remote").splitlines()
    return []


COMMANDS = (
    Command("/help [COMMAND]", "show this, or more about one", _help),
    Command(
        "/data [NAME]", "the memory as tables, or all of one", _data, _data_names, only="program"
    ),
    Command("/search TEXT", "find facts by their words or meaning", _search, only="program"),
    Command("/edit", "open the program in your editor", _edit, only="program"),
    Command(
        "/attach FILE", "send a text, table, image or PDF with a request", _attach, takes_file=True
    ),
    Command("/model [MODEL]", "show or switch the model", _model, _model_names),
    Command("/check [--fix]", "find faults in the workspace", only="workspace"),
    Command("/log [--fact TEXT]", "the versions, or when a fact came and went", only="program"),
    Command(
        "/log [--fact TEXT]", "the versions, or those that mention something", only="workspace"
    ),
    Command("/show [VERSION]", "what a version changed; --file, all of it", only="program"),
    Command("/show [VERSION]", "what a version changed", only="workspace"),
    Command("/replay [VERSION]", "step through the history", only="program"),
    Command("/undo [VERSION]", "take back a version; --to goes back to one"),
    Command("/run COMMAND", "run a command; --at VERSION, as it was", only="program"),
    Command("/new NAME --from @N", "fork this program at version N", only="program"),
    Command("/sync [REMOTE]", "exchange versions with a git remote", only="program"),
    Command("/forget TEXT", "erase something from the whole history", only="program"),
    Command(
        "/import FILE", "add a table's rows --into a collection", only="program", takes_file=True
    ),
    Command("/export NAME [FILE]", "write a collection as a table", only="program"),
    Command(
        "/grant [--network]",
        "what commands may reach: --folder DIR, --variable NAME",
        only="program",
    ),
    Command("/test", "run the program's tests and scenarios", only="program"),
    Command("/test", "run the scenarios on a scratch copy", only="workspace"),
    Command("/tidy", "ask the model to merge duplicates and dead code", _tidy, only="program"),
    Command("/always [on|off]", "save additions without asking", _always, only="program"),
    Command("/steps", "the code of the last turn, and all that it printed", _steps),
    Command("/context", "what fills the prompt", _context),
    Command("/cost [CAP|off]", "what this chat has spent; set a cap in dollars", _cost),
    Command("/quit", "end the chat", _quit),
)
