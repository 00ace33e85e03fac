"""What a chat does besides its turns."""

from typing import Protocol


class Background(Protocol):
    """Work that a chat looks in on when it opens, after each turn, and while it waits for a key.

    Every method runs on the chat's own thread, and reports its own failures.
    """

    def open(self) -> None:
        """Begin, just after the banner."""

    def has_news(self) -> bool:
        """Whether `catch_up` has something to do. It is asked each second, so it must be quick."""

    def catch_up(self) -> None:
        """Show what has happened. It asks nothing, since the user may be typing."""

    def close(self) -> None:
        """Finish, as the chat ends."""
