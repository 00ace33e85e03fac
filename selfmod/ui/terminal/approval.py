"""Asking the person at the terminal: approvals, conflicts, and edits in their editor."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import termios
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead

from selfmod.errors import SelfmodError, explain
from selfmod.git.lock import uninterrupted
from selfmod.source.diff.summary import unified
from selfmod.source.merge.facts import Clash, Side
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.storage import user_umask
from selfmod.text import one_line
from selfmod.turn.events import Approve, Asked, Decision, Edited, Reject
from selfmod.turn.proposal import Proposal
from selfmod.ui.terminal.sample import sample_lines
from selfmod.ui.terminal.screen import Screen, show_lines

_DIFF_LINES = 2_000


class TerminalApprover:
    """Puts the kernel's questions, and any others, to the person at the keyboard."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._session: PromptSession[str] = PromptSession()
        self._editing: tuple[Proposal, bytes] | None = None
        self.suffix = ".py"  # of the program, for the editor
        self.trial: Callable[[Proposal], None] | None = None  # runs the scenarios on it

    def drop_typeahead(self) -> None:
        """Discard waiting keys, so that an early Enter approves nothing that was not yet shown."""
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(self._session.input)

    def _ask(self, question: str) -> str | None:
        self._screen.rest()
        try:
            return self._session.prompt(question).strip()
        except EOFError:
            return None

    def confirms(self, question: str, default: bool) -> bool:
        answer = self._ask(f"{question} [{'Y/n' if default else 'y/N'}] ")
        return answer is not None and (answer.lower() in ("y", "yes") or (default and not answer))

    def open_editor(self, file: Path) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        try:
            with uninterrupted():
                subprocess.run([*shlex.split(editor), file], check=True, umask=user_umask())
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise SelfmodError(f"The editor `{editor}` failed. Set EDITOR to another.") from error

    def lets_run(self, code: str, problem: str) -> bool:
        self.drop_typeahead()
        self._screen.say(f"This would run with all your rights, because {problem}:", "warning")
        self._screen.code(code)
        return self.confirms("Run it?", default=False)

    def grants(self, access: str) -> bool:
        self.drop_typeahead()
        self._screen.say(f"That code needs {access}.", "warning")
        return self.confirms("Grant it to this program's commands?", default=False)

    def picks(self, asked: Asked) -> int | None:
        """The index of the choice that the person makes, or None if they cancel."""
        self.drop_typeahead()
        for line, style in sample_lines(asked.sample, shutil.get_terminal_size().columns):
            self._screen.say(line, style)
        self._screen.say(one_line(asked.question), "warning")
        numbers = [str(number) for number in range(1, len(asked.choices) + 1)]
        for number, label in zip(numbers, asked.choices, strict=True):
            self._screen.say(f"  {number}. {one_line(label)}")
        span = "1" if len(numbers) == 1 else f"1-{len(numbers)}"
        while answer := self._ask(f"Which? [{span}, or Enter to cancel] "):
            if (number := answer.rstrip(".)")) in numbers:
                return numbers.index(number)
            self._screen.say("Type the number of a choice.", "faint")
        return None

    def chooses(self, clash: Clash) -> Side:
        self.drop_typeahead()
        self._screen.say(f"Both sides changed {clash.label}.", "warning")
        for place, side in (("Here", clash.mine), ("There", clash.theirs)):
            self._screen.say(f"{place}: {'removed' if side is None else ''}".strip(), "bold")
            if side is not None:
                self._screen.code(side)
        if clash.both is not None:
            self._screen.say("With both changes, one after the other:", "bold")
            self._screen.code(clash.both)
        keys = "h here, t there" + ", b both" * (clash.both is not None)
        while True:
            answer = self._ask(f"Keep which? {keys}, q quit: ")
            match "q" if answer is None else answer.lower():
                case "h" | "here":
                    return "mine"
                case "t" | "there":
                    return "theirs"
                case "b" | "both" if clash.both is not None:
                    return "both"
                case "q" | "quit":
                    raise SelfmodError("The conflict was left open, so nothing changed.")

    def decide(self, proposal: Proposal) -> Decision:
        is_import = proposal.origin.kind == "import"  # which /always does not cover
        may_always = proposal.changes.only_adds_data and not (proposal.needs or is_import)
        may_edit = bool(proposal.content) or not proposal.actions
        trial = self.trial if proposal.scenarios else None
        keys = "y yes, n no, c comment, d diff" + ", e edit" * may_edit + ", t test" * bool(trial)
        keys += ", a always for additions" * may_always
        while True:
            answer = self._ask("Approve? [y/n/?] " if proposal.needs else "Approve? [Y/n/?] ")
            match "n" if answer is None else _plainly(answer):
                case "" if not proposal.needs:
                    return Approve()
                case "y" | "yes" | "ok" | "okay" | "yep" | "sure":
                    return Approve()
                case "a" | "always" if may_always:
                    return Approve(always=True)
                case "n" | "no" | "nope":
                    return Reject()
                case "c" | "comment":
                    return Reject(self._ask("What should be different? ") or "")
                case "d" | "diff":
                    self._show_diff(proposal)
                case "t" | "test" if trial:
                    self._try(trial, proposal)
                case "e" | "edit" if may_edit:
                    if content := self._edit(proposal):
                        return Edited(content)
                case words if answer and " " in words:
                    return Reject(answer)
                case _:
                    self._screen.say(keys, "faint")

    def _try(self, trial: Callable[[Proposal], None], proposal: Proposal) -> None:
        try:
            trial(proposal)
        except (SelfmodError, OSError) as error:
            self._screen.say(explain(error), "error")
        self.drop_typeahead()

    def _show_diff(self, proposal: Proposal) -> None:
        if proposal.actions:
            diff = (line for file in proposal.changes.files for line in file.diff())
            return show_lines(self._screen, diff)
        lines = unified(
            FileEncoding.read(proposal.base).text, FileEncoding.read(proposal.content).text
        )
        show_lines(self._screen, islice(lines, _DIFF_LINES))
        if more := sum(1 for _ in lines):
            self._screen.say(f"{more:,} more lines; `e` opens the whole file.", "faint")
        return None

    def _edit(self, proposal: Proposal) -> bytes | None:
        """The content as edited, if it differs. An edit that could not be used is resumed."""
        resumed = self._editing[1] if self._editing and self._editing[0] is proposal else None
        try:
            with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
                file = Path(folder, f"proposal{self.suffix}")
                file.write_bytes(resumed or proposal.content)
                self.open_editor(file)
                content = file.read_bytes()
        except (SelfmodError, OSError) as error:
            self._screen.say(explain(error), "error")
            return None
        self._editing = proposal, content
        return content if content != proposal.content else None


def _plainly(answer: str) -> str:
    """An answer without its courtesies: `Yes, please!` is `yes`."""
    return re.sub(r"[ ,]*\b(please|thanks|thank you)?[.!]*$", "", answer.lower()) or answer
