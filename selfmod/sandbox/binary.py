"""A task that replaces the confined process with a compiled program, which stays confined."""

import json
import os
from collections.abc import Callable

PROGRAM, WORDS = "program", "words"


def prepare(report: object) -> Callable[[], None]:
    """Return the call that becomes PROGRAM, with the arguments in WORDS and only TZ set."""
    os.chmod(PROGRAM, 0o700)
    with open(WORDS, "rb") as file:
        words = json.load(file)
    zone = {name: value for name, value in os.environ.items() if name == "TZ"}
    return lambda: os.execve(f"./{PROGRAM}", [PROGRAM, *words], zone)
