"""Hold a first chat in a pseudo-terminal, with a real model, and draw its screen as docs/chat.svg.

Needs the `docs` extra. Arguments go to selfmod; with none, the model is the embedded one.
"""

import html
import io
import os
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import pexpect
import pyte

PICTURE = Path(__file__).parents[1] / "chat.svg"
REQUESTS = (
    "add apples and oat milk to my grocery list",
    "remind me tomorrow at 9 to call the dentist",
    "I bought the apples",
    "/shopping",
)
COLUMNS, LINES = 80, 60
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 16
PROMPT_IS_WAITING = "\x1b[?2004h"
FAINT, GREY = "\x1b[2m", "\x1b[90m"  # pyte knows only the second
COLOURS = {
    "green": "#6fd193",
    "red": "#ff9288",
    "brown": "#e8bb5c",
    "cyan": "#6fc9dd",
    "brightblack": "#8b93a1",
}


def chat(home: str) -> pyte.Screen:
    private = ("ANTHROPIC_", "SELFMOD_", "XDG_", "GIT_", "NO_COLOR")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(private)}
    environment.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    environment |= {
        "HOME": home,
        "SELFMOD_RUNS": f"{home}/runs",
        "TERM": "xterm",
        "PROMPT_TOOLKIT_NO_CPR": "1",
    }
    command = ["-m", "selfmod", *(sys.argv[1:] or ["--model", "local"])]
    child = pexpect.spawn(
        sys.executable,
        command,
        env=environment,
        encoding="utf-8",
        timeout=900,
        dimensions=(LINES, COLUMNS),
    )
    child.logfile_read = seen = io.StringIO()
    waiting = list(REQUESTS)
    while True:
        child.expect_exact(PROMPT_IS_WAITING)
        is_asking = child.expect_exact([">", "Approve?"])
        if not is_asking and not waiting:
            break
        child.send("y\r" if is_asking else waiting.pop(0) + "\r")
    child.close(force=True)
    screen = pyte.Screen(COLUMNS, LINES)
    pyte.Stream(screen).feed(seen.getvalue().replace(FAINT, GREY))
    return screen


def drawn(screen: pyte.Screen) -> str:
    used = screen.cursor.y + 1
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, used * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        'font-family="ui-monospace, Menlo, DejaVu Sans Mono, monospace" font-size="14">',
        '<rect width="100%" height="100%" rx="8" fill="#1b1e24"/>',
    ]
    for row in range(used):
        cells = [screen.buffer[row][column] for column in range(len(screen.display[row].rstrip()))]
        spans = "".join(
            f'<tspan fill="{COLOURS.get(colour, "#e6e8ec")}" font-weight="{700 if bold else 400}">'
            f"{html.escape(''.join(cell.data for cell in run))}</tspan>"
            for (colour, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bold))
        )
        baseline = MARGIN + (row + 0.75) * CELL_HEIGHT
        parts.append(f'<text x="{MARGIN}" y="{baseline:g}" xml:space="preserve">{spans}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PICTURE.write_text(drawn(chat(scratch)), encoding="utf-8")
