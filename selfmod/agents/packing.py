"""Agents as a zip: what makes them work, and none of what they were given or have done."""

import zipfile
from pathlib import Path

from selfmod.agents.charter import PROGRAM, Charter
from selfmod.errors import SetupError
from selfmod.folder.verbs import AGENT_FILE


def pack(top: Path, agents: list[Path], archive: Path) -> list[str]:
    """Returns the names in the archive, which start with that of `top`."""
    files = [file for each in agents for file in _parts(Charter.read(each))]
    names = [str(top.name / file.relative_to(top)) for file in files]
    try:
        packed = zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED, strict_timestamps=False)
    except FileExistsError:
        raise SetupError(f"{archive} already exists. Give another name.") from None
    try:
        with packed:
            for file, name in zip(files, names, strict=True):
                packed.write(file, name)
    except BaseException:
        archive.unlink()
        raise
    return names


def _parts(charter: Charter) -> list[Path]:
    """AGENT.md is last, so that a watcher finds the agent whole."""
    program = [PROGRAM] if (charter.folder / PROGRAM).is_file() else []
    return [
        charter.folder / name for name in dict.fromkeys([*program, *charter.pinned, AGENT_FILE])
    ]
