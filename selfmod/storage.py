"""Files that are either whole or absent, and the versioned JSON kept in them."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from selfmod.errors import SetupError


def replace_file(path: Path, content: bytes, draft: Path | None = None) -> None:
    """Swap in new content at once, keeping the file's mode and owner. A new file is private."""
    draft = draft or path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            if path.exists():
                old = path.stat()
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_record(path: Path, version: int, fields: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    replace_file(path, json.dumps({"format": version, **fields}, indent=1).encode())


def read_record(path: Path, version: int) -> dict[str, Any] | None:
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        newer = fields.pop("format") > version
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error
    if newer:
        raise SetupError(f"{path} was written by a newer selfmod. Upgrade selfmod.")
    return fields
