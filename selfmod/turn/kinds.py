"""The kinds of change that `--yes` alone does not approve."""

KINDS = ("instructions", "code", "loss", "effects")
UNFINISHED = "unfinished"  # the work of a turn that ended early, which no flag approves
