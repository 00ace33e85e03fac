"""`replay` in a terminal: step through the versions, and watch the program grow."""

from collections import Counter
from itertools import islice

from prompt_toolkit import Application
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window

from selfmod.git.versions import History
from selfmod.source.syntax.encoding import readable
from selfmod.text import count, inert
from selfmod.ui.terminal.lines import entry_lines

_STYLES = {
    "added": "ansigreen",
    "removed": "ansired",
    "changed": "ansiyellow",
    "note": "ansicyan",
    "bold": "bold",
}
_KEYS = "←→ version  ↑↓ PgUp PgDn scroll  Home End  q quit"
_ENTRY_LINES = 8
_PAGE = 15
_MOST_ON_SCREEN = 200


class Stepper:
    """A full-screen view of one version at a time, with its new lines marked."""

    def __init__(self, history: History, number: int) -> None:
        self._history = history
        self._entries = list(history.entries(oldest_first=True))
        self._go_to(number - 1)

    def _go_to(self, position: int) -> None:
        self._at = min(max(position, 0), len(self._entries) - 1)
        entry = self._entries[self._at]
        self._lines = readable(self._history.content(entry.commit)).splitlines()
        earlier = Counter(readable(self._history.content_before(entry)).splitlines())
        self._new = set()
        for at, line in enumerate(self._lines):
            earlier[line] -= 1
            if earlier[line] < 0:
                self._new.add(at)
        self._top = max(min(self._new, default=0) - _PAGE // 2, 0)

    def _scroll(self, lines: int) -> None:
        self._top = max(min(self._top + lines, len(self._lines) - 1), 0)

    def _entry(self) -> StyleAndTextTuples:
        lines = list(islice(entry_lines(self._entries[self._at]), _ENTRY_LINES + 1))
        if len(lines) > _ENTRY_LINES:
            lines[_ENTRY_LINES - 1 :] = [("… `show` has the rest", "faint")]
        return [(_STYLES.get(style, ""), f"{inert(text)}\n") for text, style in lines]

    def _program(self) -> StyleAndTextTuples:
        shown = range(self._top, min(self._top + _MOST_ON_SCREEN, len(self._lines)))
        width = len(str(len(self._lines)))
        return [
            (
                "ansigreen bold" if at in self._new else "",
                f"{at + 1:>{width}} {'+' if at in self._new else ' '} "
                f"{inert(self._lines[at]).expandtabs(4)}\n",
            )
            for at in shown
        ]

    def _status(self) -> str:
        return (
            f" {self._at + 1} of {len(self._entries)}, {count(len(self._lines), 'line')}  {_KEYS}"
        )

    def _bindings(self) -> KeyBindings:
        keys = KeyBindings()
        steps = {"left": -1, "right": 1, "space": 1, "home": -(10**9), "end": 10**9}
        scrolls = {"up": -1, "down": 1, "pageup": -_PAGE, "pagedown": _PAGE}

        def bind(key: str) -> None:
            @keys.add(key)
            def pressed(event: KeyPressEvent) -> None:
                if key in steps:
                    self._go_to(self._at + steps[key])
                elif key in scrolls:
                    self._scroll(scrolls[key])
                else:
                    event.app.exit()

        for key in (*steps, *scrolls, "q", "c-c", "c-d"):
            bind(key)
        return keys

    def run(self) -> None:
        entry = Window(FormattedTextControl(self._entry), wrap_lines=True, height=_ENTRY_LINES)
        program = Window(
            FormattedTextControl(self._program), wrap_lines=True, always_hide_cursor=True
        )
        status = Window(FormattedTextControl(self._status), height=1, style="reverse")
        layout = Layout(HSplit([entry, Window(height=1, char="─"), program, status]), program)
        Application[None](layout, key_bindings=self._bindings(), full_screen=True).run()
