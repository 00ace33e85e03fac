"""The screens and the approver that a command works with."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from selfmod.models.interface import Model
from selfmod.ui.chat.display import Display
from selfmod.ui.chat.screen import Screen, is_interactive, screen_for

if TYPE_CHECKING:
    from selfmod.ui.terminal.approval import TerminalApprover


@dataclass(frozen=True)
class Frontend:
    """The screen for results, the display of events, and an approver if a person is present."""

    screen: Screen
    display: Display
    approver: "TerminalApprover | None"

    @classmethod
    def open(cls) -> "Frontend":
        screen = screen_for(sys.stdout)
        if not is_interactive():
            return cls(screen, Display(screen, screen, screen_for(sys.stderr)), None)
        from selfmod.ui.terminal.approval import TerminalApprover

        approver = TerminalApprover(screen)
        return cls(screen, Display(screen, screen, screen, approver), approver)

    @classmethod
    def silent(cls) -> "Frontend":
        """A front end that asks nobody, and leaves standard output to the caller."""
        status = screen_for(sys.stderr)
        return cls(status, Display(None, None, status), None)

    def fetch(self, model: Model) -> None:
        """Download the model if it has to be, without asking."""
        if notice := model.download_notice():
            self.display.status.say(notice)
            self.display.follow(model.prepare(), "Fetching the model")

    def offer_download(self, model: Model) -> bool:
        """Download the model if it has to be and the person agrees. False if they decline."""
        if self.approver and (notice := model.download_notice()):
            self.screen.say(notice)
            if not self.approver.confirms("Download it?", default=True):
                return False
            self.display.follow(model.prepare(), "Fetching the model")
        return True
