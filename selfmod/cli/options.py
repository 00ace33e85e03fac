"""The options that several commands share, and the types of arguments."""

import argparse
from collections.abc import Callable

from selfmod.text import dollars
from selfmod.turn.kinds import KINDS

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
