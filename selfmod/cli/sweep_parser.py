"""The grammar of `sweep`."""

import argparse

from selfmod.cli import options


def add_sweep(command: options.Maker) -> None:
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
        options.add_json(each)
    for each in (schedule, review, run, worker):
        each.add_argument("--model", action="append", default=[], help="may be given several times")
    for each in (review, run, worker):
        _add_reviewing(each, is_worker=each is worker)
    for each in (review, run):
        each.add_argument(
            "--limit", type=options.whole_number, metavar="N", help="the most items in one round"
        )
        options.add_spending(each)
        options.add_daily_cap(each)
    for each in (apply, run):
        each.add_argument("--yes", action="store_true", help="really close; otherwise a dry run")


def _add_reviewing(parser: argparse.ArgumentParser, is_worker: bool) -> None:
    add, where = parser.add_argument, "" if is_worker else ", on all machines together"
    options.add_base_url(parser)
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
