"""The kinds of change that `--yes` alone does not approve."""

KINDS = ("instructions", "code", "loss", "effects")
