"""The command line's grammar. To add a command, give it a row in `COMMANDS`, at the end.

Nothing heavy is imported, so that --help is instant.
"""

import argparse
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from selfmod import __version__
from selfmod.text import dollars
from selfmod.turn.kinds import KINDS

_PROGRAM = "a name, or the path of a .py, .md or .go file or of a workspace"
_VERSION = "a number, a hash or a date"
_DECISIONS = "approve", "reject"
_EXIT = (
    "Exit status: 0 saved or nothing to change, 1 failed or rejected, 2 wrong usage or set-up, "
    "3 pending."
)


class Subcommand(NamedTuple):
    """A command of the command line.

    `handler` names a function in `selfmod.ui` that takes an `Invocation` and returns the exit
    status. Its module is imported only when the command runs.
    """

    handler: str
    add_arguments: Callable[[ArgumentParser], None]
    purpose: str


def parse(arguments: list[str]) -> argparse.Namespace:
    """The parsed command line. With no subcommand, it is a chat."""
    if not arguments or (
        arguments[0][:1] == "-" and arguments[0] not in ("-h", "--help", "--version")
    ):
        arguments = ["chat", *arguments]
    parser, commands = build(only=arguments[0])
    if arguments[0] not in commands:
        return parser.parse_args(arguments)
    name, *words = arguments
    if name == "run":
        return commands[name].parse_args(_with_at_first(words))
    if name == "sweep" and words[:1] == ["review"]:
        return _with_later_items(commands[name], words)
    if "--" in words or commands[name]._subparsers:
        return commands[name].parse_args(words)
    return commands[name].parse_intermixed_args(words)


def _with_later_items(parser: ArgumentParser, words: list[str]) -> argparse.Namespace:
    """`sweep review`, parsed. Below a subcommand, argparse passes over the ids after an option."""
    parsed, rest = parser.parse_known_args(words)
    end = rest.index("--") if "--" in rest else len(rest)
    if unknown := [word for word in rest[:end] if word.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    parsed.items = [*parsed.items, *rest[:end], *rest[end + 1 :]]
    return parsed


def _with_at_first(words: list[str]) -> list[str]:
    """The words of `run` with any `--at` before a `--` first: all the rest are the command's."""
    for at, word in enumerate(takewhile(lambda word: word != "--", words)):
        if word.partition("=")[0] == "--at":
            end = at + (1 if "=" in word else 2)
            return [*words[at:end], *words[:at], *words[end:]] if end <= len(words) else [word]
    return words


def subcommands() -> dict[str, ArgumentParser]:
    return build()[1]


def build(only: str = "") -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The whole parser, and that of each command by name. If `only` is a command, just that."""
    parser = ArgumentParser(
        prog="selfmod",
        description="An assistant whose whole memory is one Python program, kept in git. "
        "With no command, chat with the default program.",
        epilog=_EXIT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"selfmod {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, command in ({only: COMMANDS[only]} if only in COMMANDS else COMMANDS).items():
        made = _add_parser(commands, name, command.purpose)
        made.set_defaults(subcommand=name)
        command.add_arguments(made)
    return parser, dict(commands.choices)


def _add_parser(
    group: "argparse._SubParsersAction[ArgumentParser]", name: str, purpose: str
) -> ArgumentParser:
    return group.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)


def _chat(parser: ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM", nargs="?", default="assistant", help=_PROGRAM)
    _add_turn(parser)
    _add_approval(parser)


def _ask(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("request", metavar="REQUEST")
    _add_turn(parser)
    _add_approval(parser)
    add(
        "--attach",
        metavar="FILE",
        action="append",
        default=[],
        help="a text file, table, image, PDF or Word document",
    )
    _add_json(parser)


def _mcp(parser: ArgumentParser) -> None:
    _add_program(parser)
    _add_approval(parser)


def _decision(written: str) -> str:
    if written not in _DECISIONS:
        raise argparse.ArgumentTypeError(
            f"`{written}` is neither approve nor reject. `selfmod pending` alone lists all that "
            "waits, and `selfmod watch DIR --status` what waits for a folder of agents."
        )
    return written


def _pending(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", type=_decision, choices=_DECISIONS)
    parser.add_argument("id", metavar="ID", nargs="?")


def _run(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("command", metavar="COMMAND", nargs="?", default="", help="omit to list them")
    add("arguments", metavar="ARG", nargs=argparse.REMAINDER).required = False
    add("--at", metavar="VERSION", help="run it as it was then, and save nothing")


def _new(parser: ArgumentParser) -> None:
    _add_program(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--seed",
        metavar="NAME",
        help="assistant (the default), blank, expenses, portfolio, reminders, markdown or go; "
        "for a folder, workspace, inbox, gallery or receipts",
    )
    add("--from", dest="source", metavar="PROGRAM[@VERSION]", help="fork that, with its history")


def _test(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("--runs", type=_whole_number, default=3, metavar="N", help="of each scenario (default: 3)")
    add(
        "--reaching",
        metavar="FILE",
        action="append",
        default=[],
        help="of a workspace's scenarios, only those that reach this",
    )
    _add_turn(parser)
    _add_json(parser)


def _grant(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("--folder", metavar="DIR", action="append", default=[], help="to read and write")
    add("--network", action="store_true", help="to connect to any host")
    add(
        "--variable",
        metavar="NAME",
        action="append",
        default=[],
        help="to read from the environment",
    )
    add("--revoke", action="store_true", help="take these back, or all if none is named")


def _log(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("--fact", metavar="TEXT", help="only the changes that mention this")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--html", metavar="FILE", help="write a timeline as one web page")
    _add_json(form)


def _show(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("version", metavar="VERSION", nargs="?", help=f"{_VERSION} (default: the last)")
    add("--file", action="store_true", help="print the file as it was instead")


def _replay(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("version", metavar="VERSION", nargs="?", help=f"to start at: {_VERSION}")
    _add_turn(parser)


def _undo(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    which = f"{_VERSION}; among agents, also a file's name (default: the last)"
    add("version", metavar="VERSION", nargs="?", help=which)
    add("--to", metavar="VERSION", help="take back everything after this one")
    _add_approval(parser)


def _sync(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("remote", metavar="REMOTE", nargs="?", help="a name, URL or path; the first is remembered")
    add("--auto", choices=("on", "off"), help="whether the program's chat syncs by itself")
    _add_approval(parser)


def _forget(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("text", metavar="TEXT")
    _add_approval(parser)


def _import(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("file", metavar="FILE", help="a file, a folder of notes, or - for standard input")
    add("--into", metavar="NAME", required=True, help="the collection; made if it is new")
    add(
        "--key",
        metavar="COLUMN",
        action="append",
        default=[],
        help="tell rows apart by this column, not by all",
    )
    add(
        "--column",
        type=_renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename a column, or with no NEW leave it out",
    )
    add("--all", action="store_true", help="take every row, even one that was imported before")
    for flag, choices, meaning in (
        ("--spending", ("negative", "positive"), "the sign that a statement gives to money out"),
        ("--dates", ("dmy", "mdy", "ymd"), "the order of day, month and year"),
        ("--decimal", ("point", "comma"), "the decimal mark"),
        ("--header", ("yes", "no"), "whether the first row names the columns"),
    ):
        add(flag, choices=choices, default="", help=meaning)
    add("--sheet", metavar="NAME", default="", help="the one to read, of a workbook")
    add("--encoding", metavar="NAME", help="the file's, such as cp1251")
    _add_approval(parser)
    _add_format(parser, "workbook", "vcard", "notes", "text")


def _export(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add("name", metavar="NAME")
    add("file", metavar="FILE", nargs="?", help="(default: standard output)")
    _add_format(parser)


def _schedule(parser: ArgumentParser) -> None:
    add = _add_program(parser)
    add(
        "when",
        metavar="WHEN",
        nargs="?",
        help='"tomorrow at 9", "in 20 minutes", "every weekday at 7" or a cron expression; '
        "a zone such as Europe/Paris may follow",
    )
    add("command", metavar="COMMAND", nargs="?", default="", help="what it prints is the reminder")
    add("arguments", metavar="ARG", nargs="*", default=[])
    add("--notify", metavar="CMD", help="gets the reminder on standard input, and in place of {}")
    add("--cancel", metavar="ID", help="remove a schedule, or a reminder that was not delivered")


def _check(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", nargs="?", default=".", help="a folder (default: this one)")
    form = parser.add_mutually_exclusive_group()
    _add_json(form)
    form.add_argument("--sarif", action="store_true", help="print the result as SARIF 2.1.0")
    add("--layout", action="store_true", help="apply the layout rules even with no operations/")
    add("--strict", action="store_true", help="fail on warnings too")
    add("--fix", action="store_true", help="propose the repairs that are mechanical")
    add("--write-baseline", action="store_true", help="accept these findings; report only new ones")
    _add_model(parser)
    _add_spending(parser)
    _add_approval(parser)


def _folder(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    action = partial(_add_parser, actions)
    moving = action("mv", "move a file or folder, and mend every reference to it")
    moving.add_argument("folder", metavar="DIR", nargs="?", help="that FILE and TO are relative to")
    moving.add_argument("file", metavar="FILE")
    moving.add_argument("to", metavar="TO")
    pruning = action("prune", "propose archiving the instructions that nothing reaches")
    pruning.add_argument("folder", metavar="DIR", nargs="?", default=".")
    _add_approval(moving)
    _add_approval(pruning)
    trusting = action("trust", "show what the agents at or below DIR ask for, and let them work")
    trusting.add_argument("folder", metavar="DIR")
    trusting.add_argument("--yes", action="store_true", help="do not ask")
    trusting.add_argument("--revoke", action="store_true", help="take the trust back")
    packing = action("pack", "zip the agents at or below DIR and their programs, without data")
    packing.add_argument("folder", metavar="DIR")
    packing.add_argument(
        "archive", metavar="FILE", nargs="?", help="(default: DIR's name and .zip)"
    )


def _watch(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", nargs="?", help="omit it for only reminders and schedules")
    add("file", metavar="FILE", nargs="?", help="with --status: show this file's journey")
    add("--notify", metavar="CMD", help="gets each reminder on standard input, and in place of {}")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--once", action="store_true", help="handle all that is waiting, then exit")
    mode("--status", action="store_true", help="show what is waiting, parked and pending")
    mode("--install", action="store_true", help="run it as a service, now and at each login")
    mode("--uninstall", action="store_true", help="stop that service, and remove it")
    add("--poll", action="store_true", help="for a network drive that is not recognised as one")
    add(
        "--settle",
        type=_seconds,
        default=5,
        metavar="SECONDS",
        help="how long a file must stay unchanged (default: 5)",
    )
    add(
        "--rate",
        type=_whole_number,
        default=2_000,
        metavar="N",
        help="the most files that one agent handles in an hour (default: 2000)",
    )
    _add_model(parser)
    _add_spending(parser)
    _add_daily_cap(parser)
    _add_approval(parser)


def _sweep(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, purpose: str) -> ArgumentParser:
        made = _add_parser(actions, name, purpose)
        made.add_argument("folder", metavar="DIR", help="the sweep's own folder")
        return made

    init = action("init", "lay out a sweep's folder")
    init.add_argument(
        "--source",
        required=True,
        help="github:OWNER/REPO, gitea:URL, folder:PATH or program:PROGRAM:LIST",
    )
    init.add_argument("--checkout", metavar="PATH", help="files that reviews may search and read")
    audit = action("audit", "compare the records with the source")
    schedule = action("schedule", "show what is due for review")
    review = action("review", "review what is due; the source is only read")
    review.add_argument(
        "items", metavar="ITEM", nargs="*", default=[], help="review just these, due or not"
    )
    apply = action("apply", "close what is proven and unchanged")
    action("undo", "reopen an item that the sweep closed").add_argument("item", metavar="ITEM")
    run = action("run", "review for ever, and apply every 15 minutes")
    worker = action("worker", "do reviews for a sweep on another machine")
    for command in (audit, schedule, apply):
        _add_json(command)
    for command in (schedule, review, run, worker):
        command.add_argument(
            "--model", action="append", default=[], help="may be given several times"
        )
    for command in (review, run, worker):
        _add_reviewing(command, is_worker=command is worker)
    for command in (review, run):
        command.add_argument(
            "--limit", type=_whole_number, metavar="N", help="the most items in one round"
        )
        _add_spending(command)
        _add_daily_cap(command)
    for command in (apply, run):
        command.add_argument("--yes", action="store_true", help="really close; otherwise a dry run")


def _add_reviewing(parser: ArgumentParser, is_worker: bool) -> None:
    add, where = parser.add_argument, "" if is_worker else ", on all machines together"
    _add_base_url(parser)
    add(
        "--workers",
        type=_workers,
        default=4,
        metavar="N",
        help=f"reviews at once{where} (default: 4)",
    )
    add("--temporal", metavar="HOST:PORT", required=is_worker, help="the server that workers share")


def _completion(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def _add_program(parser: ArgumentParser) -> Callable[..., argparse.Action]:
    """Add the argument PROGRAM. Returns the function that adds those that follow."""
    parser.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
    return parser.add_argument


def _add_format(parser: ArgumentParser, *only_read: str) -> None:
    parser.add_argument(
        "--format",
        choices=("csv", "tsv", "json", "jsonl", "ics", *only_read),
        help="if the file's name does not say",
    )


def _add_json(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="claude-NAME, openai:NAME, local, hf:REPO, gguf:FILE or cmd:COMMAND"
    )
    _add_base_url(parser)


def _add_base_url(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base-url",
        metavar="URL",
        help="of a server: chat-completions for openai:NAME, or else Messages",
    )


def _add_turn(parser: ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument(
        "--reply-format",
        choices=("auto", "edit", "whole"),
        default="auto",
        help="ask for statements or the whole file (default: either)",
    )
    parser.add_argument(
        "--steps",
        type=_above_zero,
        default=8,
        metavar="N",
        help="the most that the model may take in one turn (default: 8)",
    )
    _add_spending(parser)


def _add_spending(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--retries",
        type=_whole_number,
        default=3,
        metavar="N",
        help="after a reply fails (default: 3)",
    )
    add(
        "--spending-cap",
        type=_dollars,
        metavar="DOLLARS",
        help="make no call that could take this run's cost past it",
    )


def _add_daily_cap(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--daily-cap",
        type=_dollars,
        default=5,
        metavar="DOLLARS",
        help="the most to spend in any 24 hours, across restarts (default: 5)",
    )
    parser.add_argument(
        "--daily-tokens",
        type=_above_zero,
        default=2_000_000,
        metavar="N",
        help="the same in tokens, for models with no known price (default: 2000000)",
    )


def _add_approval(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--yes", action="store_true", help="approve meant changes of data, and new commands")
    add(
        "--allow",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KIND,...",
        help=f"approve those and also: {', '.join(KINDS)}",
    )


def _renaming(text: str) -> tuple[str, str]:
    old, equals, new = text.rpartition("=")
    if not (old and equals):
        raise argparse.ArgumentTypeError("give the column and its new name, as in Date=day")
    return old.strip(), new.strip()


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number, 0 or more")
    return int(text)


def _above_zero(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError("give a number of seconds, such as 5 or 0.5")
    return float(text)


def _kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.split(",")]
    if not set(kinds) <= set(KINDS):
        raise argparse.ArgumentTypeError(f"the kinds are {', '.join(KINDS)}")
    return kinds


def _dollars(text: str) -> float:
    try:
        return dollars(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give an amount above 0, such as 0.50") from None


def _workers(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 512):
        raise argparse.ArgumentTypeError("give a whole number from 1 to 512")
    return int(text)


COMMANDS = {
    "chat": Subcommand(
        "chat.loop:start", _chat, "talk to a program; piped input is one request a line"
    ),
    "ask": Subcommand("cli.ask:ask", _ask, "make one request"),
    "mcp": Subcommand("cli.programs:mcp", _mcp, "serve a program to an MCP client, over stdio"),
    "pending": Subcommand(
        "cli.history:pending",
        _pending,
        "list the proposals that wait for a person, or decide on one",
    ),
    "run": Subcommand(
        "cli.programs:run",
        _run,
        "run one of a program's commands, with no model, and save what it changes",
    ),
    "new": Subcommand("cli.programs:new", _new, "start a program"),
    "test": Subcommand(
        "cli.test:test", _test, "run a program's own tests, and its scenarios against a model"
    ),
    "grant": Subcommand(
        "cli.programs:grant",
        _grant,
        "let a program's commands reach outside; with no option, list its grants",
    ),
    "log": Subcommand("cli.log:log", _log, "list a program's versions, newest first"),
    "show": Subcommand("cli.log:show", _show, "show what a version changed"),
    "replay": Subcommand(
        "cli.log:replay",
        _replay,
        "step through the history, or with --model put its requests to that",
    ),
    "undo": Subcommand(
        "cli.history:undo", _undo, "take back one version, or a file's journey through agents"
    ),
    "sync": Subcommand(
        "cli.history:sync", _sync, "exchange versions with a git remote, merging by fact"
    ),
    "forget": Subcommand(
        "cli.history:forget", _forget, "erase some text from a program and its whole history"
    ),
    "import": Subcommand(
        "cli.tables:import_",
        _import,
        "add a table, a bank statement, contacts, a calendar or notes",
    ),
    "export": Subcommand(
        "cli.tables:export",
        _export,
        "write a collection as CSV, TSV, JSON, JSON Lines or a calendar",
    ),
    "schedule": Subcommand(
        "cli.schedule:schedule",
        _schedule,
        "run a program's command at a time, or with only PROGRAM list its schedules",
    ),
    "check": Subcommand(
        "cli.check:check", _check, "find faults in a workspace or any tree of instructions"
    ),
    "folder": Subcommand("cli.folder:folder", _folder, "work on a folder as a whole"),
    "watch": Subcommand(
        "cli.watch:watch", _watch, "send reminders, and run schedules and the agents below DIR"
    ),
    "sweep": Subcommand(
        "cli.sweep:sweep", _sweep, "review an inbox again and again, and close what is proven"
    ),
    "doctor": Subcommand(
        "cli.setup:doctor", _add_model, "check the set-up; with --model, make one tiny request"
    ),
    "completion": Subcommand(
        "cli.setup:completion", _completion, "print the code that gives a shell completion"
    ),
}
