"""Failures that are told in a sentence, never as a traceback."""

import errno


class SelfmodError(Exception):
    """The work failed. The message names the cause and, where there is one, the cure."""


class SetupError(SelfmodError):
    """Wrong usage or set-up: trying again unchanged cannot help."""


class MissingExtra(SetupError):
    """A library is needed that only one of selfmod's extras installs."""

    def __init__(self, what: str, extra: str) -> None:
        super().__init__(
            f"{what} needs selfmod's `{extra}` extra. In a clone: pip install -e '.[{extra}]'"
        )


class BadReply(SelfmodError):
    """A reply cannot be used. The message is written for the model, which may mend it."""


def explain(error: SelfmodError | OSError) -> str:
    """The sentence to show for an error, with a cure added to the operating system's."""
    if isinstance(error, SelfmodError):
        return str(error)
    where = f" ({error.filename})" if error.filename else ""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    cure = "Free some space" if is_full else "Check the path and its permissions"
    return f"{error.strerror or error}{where}. {cure}, and try again."
