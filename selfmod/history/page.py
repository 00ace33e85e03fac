"""The history as one web page, which has no script and loads nothing."""

import html
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from string import Template

from selfmod.git.versions import History, LogEntry
from selfmod.text import count, inert

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 728, 10, 190
_MOST_POINTS = 300
_CLASSES = {"+": "added", "-": "removed"}


def page(history: History, name: str) -> Iterator[str]:
    """The page's HTML in pieces, newest version first."""
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    first, last = history.find("1").time, history.find(None).time
    overview = f"{count(history.size, 'version')}, from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    yield template.substitute(name=_text(name), overview=overview, chart=_chart(history))
    day: date | None = None
    for entry in history.entries():
        if entry.time.date() != day:
            day = entry.time.date()
            yield f"<h2>{day:%A} {day.day} {day:%B %Y}</h2>\n"
        yield _article(entry)


def _text(text: str) -> str:
    return html.escape(inert(text))


def _article(entry: LogEntry) -> str:
    message = entry.message
    about = [f"Version {entry.number}", entry.commit[:7], f"{entry.time:%H:%M}", entry.author]
    lines = [("faint", " · ".join(filter(None, [*about, message.model])))]
    lines += [("request", message.request)]
    lines += [(_CLASSES.get(line[0], "changed"), line) for line in message.changes]
    lines += [("note", note) for note in message.notes]
    body = "".join(f'<p class="{kind}">{_text(text)}</p>' for kind, text in lines)
    return f'<article id="v{entry.number}">{body}</article>\n'


def _chart(history: History) -> str:
    """An SVG of the file's size over its versions."""
    total = history.size
    stride = -(-total // _MOST_POINTS)
    entries = history.entries(oldest_first=True)
    sampled = (
        entry for entry in entries if (entry.number - 1) % stride == 0 or entry.number == total
    )
    points = list(history.with_sizes(sampled))
    largest = max(max(size for _, size in points), 1)
    width = (_RIGHT - _LEFT) / len(points)
    curve, links = "", []
    for at, (entry, size) in enumerate(points):
        x, y = _LEFT + at * width, _BOTTOM - (_BOTTOM - _TOP) * size / largest
        curve += f"{'L' if curve else 'M'}{x:.1f} {y:.1f}h{width:.1f}"
        links.append(
            f'<a href="#v{entry.number}" tabindex="-1"><rect x="{x:.1f}" y="{_TOP}" '
            f'width="{width:.1f}" height="{_BOTTOM - _TOP}"><title>Version {entry.number}, '
            f"{_bytes(size)}: {_text(entry.message.subject)}</title></rect></a>"
        )
    label = f"From {_bytes(points[0][1])} to {_bytes(points[-1][1])}"
    return "\n".join(
        [
            f'<svg viewBox="0 0 {_RIGHT + 8} {_BOTTOM + 26}" role="img" aria-label="{label}">',
            *_axes(largest, total),
            f'<path class="area" d="{curve}V{_BOTTOM}H{_LEFT}z"/><path class="curve" d="{curve}"/>',
            *links,
            "</svg>",
        ]
    )


def _axes(largest: int, total: int) -> Iterator[str]:
    for share in (0, 0.5, 1):
        y = _BOTTOM - (_BOTTOM - _TOP) * share
        yield f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}"/>'
        size = _bytes(largest * share)
        yield f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{size}</text>'
    yield f'<text x="{_LEFT}" y="{_BOTTOM + 20}">version 1</text>'
    yield f'<text x="{_RIGHT}" y="{_BOTTOM + 20}" text-anchor="end">version {total:,}</text>'


def _bytes(size: float) -> str:
    if size < 1_000:
        return f"{size:.0f} B"
    return f"{size / 1e3:.3g} kB" if size < 999_500 else f"{size / 1e6:.3g} MB"
