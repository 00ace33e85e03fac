"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
from itertools import takewhile

from selfmod import __version__
from selfmod.cli import options
from selfmod.cli.folder_parser import add_folders
from selfmod.cli.schedule_parser import add_schedule
from selfmod.cli.sweep_parser import add_sweep

_PROGRAM = "a name, or the path of a .py, .md or .go file or of a workspace"
_VERSION = "a number, a hash or a date"
_EXIT = (
    "Exit status: 0 saved or nothing to change, 1 failed or rejected, 2 wrong usage or set-up, "
    "3 pending."
)


def parse(arguments: list[str]) -> argparse.Namespace:
    """With no subcommand, it is a chat."""
    if not arguments or (
        arguments[0][:1] == "-" and arguments[0] not in ("-h", "--help", "--version")
    ):
        arguments = ["chat", *arguments]
    parser, commands = build()
    if arguments[0] not in commands:
        return parser.parse_args(arguments)
    name, *words = arguments
    if name == "run":
        return commands[name].parse_args(_with_at_first(words))
    if "--" in words or commands[name]._subparsers:
        return commands[name].parse_args(words)
    return commands[name].parse_intermixed_args(words)


def _with_at_first(words: list[str]) -> list[str]:
    """`--at` is selfmod's wherever it stands before a `--`. Every other word is the command's."""
    for at, word in enumerate(takewhile(lambda word: word != "--", words)):
        if word.partition("=")[0] == "--at":
            end = at + (1 if "=" in word else 2)
            return [*words[at:end], *words[:at], *words[end:]] if end <= len(words) else [word]
    return words


def subcommands() -> dict[str, argparse.ArgumentParser]:
    return build()[1]


def build() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="selfmod",
        description="An assistant whose whole memory is one Python program, kept in git. "
        "With no command, chat with the default program.",
        epilog=_EXIT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"selfmod {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, takes_program: bool = True) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        made.set_defaults(subcommand=name)
        if takes_program:
            made.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
        return made

    _add_turns(command)
    _add_programs(command)
    _add_history(command)
    _add_tables(command)
    add_schedule(command)
    add_folders(command)
    add_sweep(command)
    options.add_model(command("doctor", "check git, confinement and the choice of model", False))
    completion = command("completion", "print the code that gives a shell completion", False)
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser, dict(commands.choices)


def _add_turns(command: options.Maker) -> None:
    chat = command("chat", "talk to a program; piped input is one request a line", False)
    chat.add_argument("program", metavar="PROGRAM", nargs="?", default="assistant", help=_PROGRAM)
    ask = command("ask", "make one request")
    ask.add_argument("request", metavar="REQUEST")
    for each in (chat, ask):
        options.add_turn(each)
        options.add_approval(each)
    ask.add_argument(
        "--attach", metavar="FILE", action="append", default=[], help="a text file, image or PDF"
    )
    options.add_json(ask)
    options.add_approval(command("mcp", "serve a program to an MCP client, over stdio"))

    pending = command(
        "pending", "list the proposals that wait for a person, or decide on one", False
    )
    pending.add_argument("action", nargs="?", choices=("approve", "reject"))
    pending.add_argument("id", metavar="ID", nargs="?")


def _add_programs(command: options.Maker) -> None:
    run = command("run", "run one of a program's commands, with no model, and save what it changes")
    run.add_argument("command", metavar="COMMAND", nargs="?", default="", help="omit to list them")
    run.add_argument("arguments", metavar="ARG", nargs=argparse.REMAINDER).required = False
    run.add_argument("--at", metavar="VERSION", help="run it as it was then, and save nothing")

    start = command("new", "start a program").add_mutually_exclusive_group()
    start.add_argument(
        "--seed",
        metavar="NAME",
        help="assistant (the default), blank, expenses, portfolio, reminders, markdown or go; "
        "for a folder, workspace, inbox, gallery or receipts",
    )
    start.add_argument(
        "--from", dest="source", metavar="PROGRAM[@VERSION]", help="fork that, with its history"
    )

    test = command("test", "run a program's own tests, and its scenarios against a model")
    test.add_argument(
        "--runs",
        type=options.whole_number,
        default=3,
        metavar="N",
        help="of each scenario (default: 3)",
    )
    test.add_argument(
        "--reaching",
        metavar="FILE",
        action="append",
        default=[],
        help="of a workspace's scenarios, only those that reach this",
    )
    options.add_turn(test)
    options.add_json(test)

    grant = command(
        "grant", "let a program's commands reach outside; with no option, list its grants"
    )
    grant.add_argument(
        "--folder", metavar="DIR", action="append", default=[], help="to read and write"
    )
    grant.add_argument("--network", action="store_true", help="to connect to any host")
    grant.add_argument(
        "--variable",
        metavar="NAME",
        action="append",
        default=[],
        help="to read from the environment",
    )
    grant.add_argument(
        "--revoke", action="store_true", help="take these back, or all if none is named"
    )


def _add_history(command: options.Maker) -> None:
    log = command("log", "list a program's versions, newest first")
    log.add_argument("--fact", metavar="TEXT", help="only the changes that mention this")
    form = log.add_mutually_exclusive_group()
    form.add_argument("--html", metavar="FILE", help="write a timeline as one web page")
    options.add_json(form)

    show = command("show", "show what a version changed")
    show.add_argument(
        "version", metavar="VERSION", nargs="?", help=f"{_VERSION} (default: the last)"
    )
    show.add_argument("--file", action="store_true", help="print the file as it was instead")

    replay = command("replay", "step through the history, or with --model put its requests to that")
    replay.add_argument("version", metavar="VERSION", nargs="?", help=f"to start at: {_VERSION}")
    options.add_turn(replay)

    undo = command("undo", "take back one version, as a new version")
    undo.add_argument(
        "version", metavar="VERSION", nargs="?", help=f"{_VERSION} (default: the last)"
    )
    undo.add_argument("--to", metavar="VERSION", help="take back everything after this one")

    sync = command("sync", "exchange versions with a git remote, merging by fact")
    sync.add_argument(
        "remote", metavar="REMOTE", nargs="?", help="a name, URL or path; the first is remembered"
    )

    forget = command("forget", "erase some text from a program and its whole history")
    forget.add_argument("text", metavar="TEXT")
    for each in (undo, sync, forget):
        options.add_approval(each)


def _add_tables(command: options.Maker) -> None:
    importing = command("import", "add the rows of a CSV, TSV, JSON or JSON Lines file")
    add = importing.add_argument
    add("file", metavar="FILE", help="or - for standard input")
    add("--into", metavar="NAME", required=True, help="the collection; made if it is new")
    add(
        "--key",
        metavar="COLUMN",
        action="append",
        default=[],
        help="skip rows whose key is there already",
    )
    add(
        "--column",
        type=options.renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename a column, or with no NEW leave it out",
    )
    add("--dates", choices=("dmy", "mdy"), help="whether the day or the month comes first")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", metavar="NAME", help="the file's, such as cp1251")
    options.add_approval(importing)

    exporting = command("export", "write a collection as CSV, TSV, JSON or JSON Lines")
    exporting.add_argument("name", metavar="NAME")
    exporting.add_argument("file", metavar="FILE", nargs="?", help="(default: standard output)")
    for each in (importing, exporting):
        each.add_argument(
            "--format",
            choices=("csv", "tsv", "json", "jsonl"),
            help="if the file's name does not say",
        )
