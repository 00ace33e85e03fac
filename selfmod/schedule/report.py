"""How unattended work tells the daemon what happened."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

Level = Literal["plain", "warning", "error"]
Report = Callable[[Path, str, Level], None]  # the subject's path, a sentence, its level
