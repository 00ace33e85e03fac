"""The grammar of `schedule`."""

from selfmod.cli import options


def add_schedule(command: options.Maker) -> None:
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
