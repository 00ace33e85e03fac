"""The user's editor."""

import os
import shlex
import subprocess
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.git.lock import uninterrupted
from selfmod.storage import user_umask


def open_editor(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with uninterrupted():
            subprocess.run([*shlex.split(editor), file], check=True, umask=user_umask())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise SelfmodError(f"The editor `{editor}` failed. Set EDITOR to another.") from error
