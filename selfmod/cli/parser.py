"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse

from selfmod import __version__
from selfmod.text import dollars
from selfmod.turn.kinds import KINDS

_PROGRAM = "a name, or the path of a Python file"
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
    return build_parser().parse_args(arguments)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="selfmod",
        description="An assistant whose whole memory is one Python program, kept in git. "
        "With no command, chat with the default program.",
        epilog=_EXIT,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"selfmod {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    chat = command("chat", "talk to a program; piped input is one request a line")
    chat.add_argument("program", metavar="PROGRAM", nargs="?", default="assistant", help=_PROGRAM)
    _turn_options(chat)

    ask = command("ask", "make one request")
    ask.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
    ask.add_argument("request", metavar="REQUEST")
    _turn_options(ask)
    ask.add_argument("--json", action="store_true", help="print the result as one JSON object")

    run = command("run", "run one of a program's commands, with no model, and save what it changes")
    run.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
    run.add_argument("command", metavar="COMMAND", nargs="?", default="", help="omit to list them")
    run.add_argument("arguments", metavar="ARG", nargs=argparse.REMAINDER).required = False

    new = command("new", "start a program")
    new.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
    new.add_argument(
        "--seed",
        metavar="NAME",
        default="assistant",
        help="assistant (the default), blank, expenses or portfolio",
    )

    log = command("log", "list a program's versions, newest first")
    log.add_argument("program", metavar="PROGRAM", help=_PROGRAM)

    pending = command("pending", "list the proposals that wait for a person, or decide on one")
    pending.add_argument("action", nargs="?", choices=("approve", "reject"))
    pending.add_argument("id", metavar="ID", nargs="?")

    grant = command(
        "grant", "let a program's commands reach outside; with no option, list its grants"
    )
    grant.add_argument("program", metavar="PROGRAM", help=_PROGRAM)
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

    _model_options(command("doctor", "check git, confinement and the choice of model"))
    return parser


def _model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="claude-NAME, local, hf:REPO, gguf:FILE or cmd:COMMAND")
    parser.add_argument(
        "--base-url", metavar="URL", help="of any server that speaks the Messages API"
    )


def _turn_options(parser: argparse.ArgumentParser) -> None:
    _model_options(parser)
    add = parser.add_argument
    add(
        "--reply-format",
        choices=("auto", "edit", "whole"),
        default="auto",
        help="ask for statements or the whole file (default: either)",
    )
    add("--retries", type=_retries, default=3, metavar="N", help="after a reply fails (default: 3)")
    add("--yes", action="store_true", help="approve meant changes of data, and new commands")
    add(
        "--allow",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KIND,...",
        help=f"approve those and also: {', '.join(KINDS)}",
    )
    add(
        "--spending-cap",
        type=_dollars,
        metavar="DOLLARS",
        help="make no call that could take this run's cost past it",
    )


def _retries(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number, 0 or more")
    return int(text)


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
