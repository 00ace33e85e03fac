"""The screens and the person that a command works with."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from selfmod.models.interface import Model
from selfmod.ui.chat.display import Display
from selfmod.ui.chat.screen import Screen, person_is_present, screen_for

if TYPE_CHECKING:
    from selfmod.ui.terminal.approval import TerminalApprover


@dataclass(frozen=True)
class Frontend:
    screen: Screen
    display: Display
    person: "TerminalApprover | None"

    @classmethod
    def open(cls) -> "Frontend":
        screen = screen_for(sys.stdout)
        if not person_is_present():
            return cls(screen, Display(screen, screen, screen_for(sys.stderr)), None)
        from selfmod.ui.terminal.approval import TerminalApprover

        person = TerminalApprover(screen)
        return cls(screen, Display(screen, screen, screen, person), person)

    @classmethod
    def silent(cls) -> "Frontend":
        """Standard output is left to the caller, and nobody is asked."""
        status = screen_for(sys.stderr)
        return cls(status, Display(None, None, status), None)

    def fetch(self, model: Model) -> None:
        if notice := model.download_notice():
            self.display.status.say(notice)
            self.display.follow(model.prepare(), "Fetching the model")
