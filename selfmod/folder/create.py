"""Making a folder from a seed."""

import os
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.folder.locate import place_of
from selfmod.history.repository import Repository, is_root, refuse_home
from selfmod.program.locate import folder_seeds
from selfmod.program.records import Records
from selfmod.storage import make_folder, write_private


def create(written: str, seed: str) -> tuple[Path, list[str]]:
    """The folder may exist, so long as none of the seed's files does. Returns those too."""
    if not written.strip():
        raise SetupError("Give the folder's path, or a name for it.")
    path, source = place_of(written), folder_seeds()[seed]
    refuse_home(path)
    found = (each for each in source.rglob("*") if each.is_file() and each.suffix != ".pyc")
    files = sorted(each.relative_to(source).as_posix() for each in found)
    taken = [path / each for each in (*files, "program.py", "program.md", "program.go")]
    for each in filter(os.path.lexists, [path] if path.is_file() else taken):
        raise SetupError(f"{each} already exists. Choose another folder.")
    if is_root(path) and (repository := Repository.find(path)):
        repository.commit_named("HEAD")  # so that git's refusal leaves no file behind
    Records(path).clear()  # a folder that once had this path passes on none of its trust
    for file in sorted(files, key=lambda file: file.startswith("AGENT")):
        make_folder((path / file).parent)
        write_private(path / file, (source / file).read_bytes())
    return path, files
