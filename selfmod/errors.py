"""Failures that are told in a sentence, never as a traceback."""


class SelfmodError(Exception):
    """The work failed. The message names the cause and, where there is one, the cure."""

    exit_status = 1


class SetupError(SelfmodError):
    """Wrong usage or set-up: trying again unchanged cannot help."""

    exit_status = 2


class Unusable(SelfmodError):
    """A reply cannot be used. The message is written for the model, which may mend it."""
