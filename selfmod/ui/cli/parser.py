"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
from collections.abc import Callable
from itertools import takewhile

from selfmod import __version__
from selfmod.text import dollars
from selfmod.turn.kinds import KINDS

# PART: The options that several commands share, and the types of arguments.

Maker = Callable[..., argparse.ArgumentParser]


def add_json(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="claude-NAME, local, hf:REPO, gguf:FILE or cmd:COMMAND")
    add_base_url(parser)


def add_base_url(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base-url", metavar="URL", help="of any server that speaks the Messages API"
    )


def add_turn(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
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
    add_spending(parser)


def add_spending(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--retries",
        type=whole_number,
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


def add_daily_cap(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--daily-cap",
        type=_dollars,
        default=5,
        metavar="DOLLARS",
        help="the most to spend in any 24 hours, across restarts (default: 5)",
    )


def add_approval(parser: argparse.ArgumentParser) -> None:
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


def renaming(text: str) -> tuple[str, str]:
    old, equals, new = text.rpartition("=")
    if not (old and equals):
        raise argparse.ArgumentTypeError("give the column and its new name, as in Date=day")
    return old.strip(), new.strip()


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number, 0 or more")
    return int(text)


def _above_zero(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def seconds(text: str) -> float:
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


# PART: The grammar of the commands that work on folders.


def add_folders(command: Maker) -> None:
    _add_check(command("check", "find faults in a workspace or any tree of instructions", False))
    folder = command("folder", "work on a folder as a whole", False)
    actions = folder.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, purpose: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    moving = action("mv", "move a file or folder, and mend every reference to it")
    moving.add_argument("folder", metavar="DIR", nargs="?", help="that FILE and TO are relative to")
    moving.add_argument("file", metavar="FILE")
    moving.add_argument("to", metavar="TO")
    pruning = action("prune", "propose archiving the instructions that nothing reaches")
    pruning.add_argument("folder", metavar="DIR", nargs="?", default=".")
    for each in (moving, pruning):
        add_approval(each)
    trusting = action("trust", "show what the agents at or below DIR ask for, and let them work")
    trusting.add_argument("folder", metavar="DIR")
    trusting.add_argument("--yes", action="store_true", help="do not ask")
    trusting.add_argument("--revoke", action="store_true", help="take the trust back")
    packing = action("pack", "zip the agents at or below DIR, without their files or history")
    packing.add_argument("folder", metavar="DIR")
    packing.add_argument(
        "archive", metavar="FILE", nargs="?", help="(default: DIR's name and .zip)"
    )
    _add_watch(
        command("watch", "run the folder agents below DIR, and whatever is scheduled", False)
    )


def _add_watch(watch: argparse.ArgumentParser) -> None:
    add = watch.add_argument
    add("folder", metavar="DIR")
    add("--once", action="store_true", help="handle all that is waiting, then exit")
    add("--poll", action="store_true", help="for a network drive that is not recognised as one")
    add(
        "--settle",
        type=seconds,
        default=5,
        metavar="SECONDS",
        help="how long a file must stay unchanged (default: 5)",
    )
    add(
        "--rate",
        type=whole_number,
        default=2_000,
        metavar="N",
        help="the most files that one agent handles in an hour (default: 2000)",
    )
    add_model(watch)
    add_spending(watch)
    add_daily_cap(watch)
    add_approval(watch)


def _add_check(check: argparse.ArgumentParser) -> None:
    add = check.add_argument
    add("path", metavar="PATH", nargs="?", default=".", help="a folder (default: this one)")
    form = check.add_mutually_exclusive_group()
    add_json(form)
    form.add_argument("--sarif", action="store_true", help="print the result as SARIF 2.1.0")
    add("--layout", action="store_true", help="apply the layout rules even with no operations/")
    add("--fix", action="store_true", help="propose the repairs that are mechanical")
    add("--write-baseline", action="store_true", help="accept these findings; report only new ones")
    add_model(check)
    add_spending(check)
    add_approval(check)


# PART: The grammar of `schedule`.


def add_schedule(command: Maker) -> None:
    add = command(
        "schedule", "run a program's command at a time, or with only PROGRAM list its schedules"
    ).add_argument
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


# PART: The grammar of `sweep`.


def add_sweep(command: Maker) -> None:
    sweep = command("sweep", "review an inbox again and again, and close what is proven", False)
    actions = sweep.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, purpose: str) -> argparse.ArgumentParser:
        made = actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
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
    apply = action("apply", "close what is proven and unchanged")
    action("undo", "reopen an item that the sweep closed").add_argument("item", metavar="ITEM")
    run = action("run", "review for ever, and apply every 15 minutes")
    worker = action("worker", "do reviews for a sweep on another machine")
    for each in (audit, schedule, apply):
        add_json(each)
    for each in (schedule, review, run, worker):
        each.add_argument("--model", action="append", default=[], help="may be given several times")
    for each in (review, run, worker):
        _add_reviewing(each, is_worker=each is worker)
    for each in (review, run):
        each.add_argument(
            "--limit", type=whole_number, metavar="N", help="the most items in one round"
        )
        add_spending(each)
        add_daily_cap(each)
    for each in (apply, run):
        each.add_argument("--yes", action="store_true", help="really close; otherwise a dry run")


def _add_reviewing(parser: argparse.ArgumentParser, is_worker: bool) -> None:
    add, where = parser.add_argument, "" if is_worker else ", on all machines together"
    add_base_url(parser)
    add(
        "--workers",
        type=_workers,
        default=4,
        metavar="N",
        help=f"reviews at once{where} (default: 4)",
    )
    add("--temporal", metavar="HOST:PORT", required=is_worker, help="the server that workers share")


def _workers(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 512):
        raise argparse.ArgumentTypeError("give a whole number from 1 to 512")
    return int(text)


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
    add_model(command("doctor", "check git, confinement and the choice of model", False))
    completion = command("completion", "print the code that gives a shell completion", False)
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser, dict(commands.choices)


def _add_turns(command: Maker) -> None:
    chat = command("chat", "talk to a program; piped input is one request a line", False)
    chat.add_argument("program", metavar="PROGRAM", nargs="?", default="assistant", help=_PROGRAM)
    ask = command("ask", "make one request")
    ask.add_argument("request", metavar="REQUEST")
    for each in (chat, ask):
        add_turn(each)
        add_approval(each)
    ask.add_argument(
        "--attach", metavar="FILE", action="append", default=[], help="a text file, image or PDF"
    )
    add_json(ask)
    add_approval(command("mcp", "serve a program to an MCP client, over stdio"))

    pending = command(
        "pending", "list the proposals that wait for a person, or decide on one", False
    )
    pending.add_argument("action", nargs="?", choices=("approve", "reject"))
    pending.add_argument("id", metavar="ID", nargs="?")


def _add_programs(command: Maker) -> None:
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
        type=whole_number,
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
    add_turn(test)
    add_json(test)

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


def _add_history(command: Maker) -> None:
    log = command("log", "list a program's versions, newest first")
    log.add_argument("--fact", metavar="TEXT", help="only the changes that mention this")
    form = log.add_mutually_exclusive_group()
    form.add_argument("--html", metavar="FILE", help="write a timeline as one web page")
    add_json(form)

    show = command("show", "show what a version changed")
    show.add_argument(
        "version", metavar="VERSION", nargs="?", help=f"{_VERSION} (default: the last)"
    )
    show.add_argument("--file", action="store_true", help="print the file as it was instead")

    replay = command("replay", "step through the history, or with --model put its requests to that")
    replay.add_argument("version", metavar="VERSION", nargs="?", help=f"to start at: {_VERSION}")
    add_turn(replay)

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
        add_approval(each)


def _add_tables(command: Maker) -> None:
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
        type=renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="rename a column, or with no NEW leave it out",
    )
    add("--dates", choices=("dmy", "mdy"), help="whether the day or the month comes first")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", metavar="NAME", help="the file's, such as cp1251")
    add_approval(importing)

    exporting = command("export", "write a collection as CSV, TSV, JSON or JSON Lines")
    exporting.add_argument("name", metavar="NAME")
    exporting.add_argument("file", metavar="FILE", nargs="?", help="(default: standard output)")
    for each in (importing, exporting):
        each.add_argument(
            "--format",
            choices=("csv", "tsv", "json", "jsonl"),
            help="if the file's name does not say",
        )
