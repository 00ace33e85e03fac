"""The calls of agents and specs: the files that they name, their arguments, and running one."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from selfmod.check.calls import Command
from selfmod.errors import BadReply
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import joined
from selfmod.folder.verbs import LONGEST_NAME
from selfmod.paths import as_on_disk
from selfmod.subprocesses import output_of
from selfmod.text import shorten

PATIENCE_SECONDS = 120
LONGEST_WORD = 20_000
_DATA = ".txt .log .md .csv .tsv .json .jsonl .db .sqlite .ledger .journal .beancount"
_BEFORE_A_PATH = re.compile(r"[=@:,<]")
_NUMBER = re.compile(r"-\d[\d.,]*")


def files_named(folder: Path, words: Iterable[str]) -> list[str]:
    """The files of the folder that are among these words."""
    paths = {as_on_disk(joined(folder, word)) for word in words}
    inside = (path for path in paths if folder in path.parents and os.path.isfile(path))
    return sorted(str(path.relative_to(folder)) for path in inside)


def has_data_suffix(name: str) -> bool:
    """Whether a file that a command names is taken for its data, which trust does not pin."""
    return Path(name).suffix in _DATA.split()


def require_harmless(
    draft: FolderDraft,
    command: Command,
    arguments: Iterable[str],
    require_in_reach: Callable[[str], None],
) -> None:
    """Refuse an option or a path elsewhere, which would widen what a command does.

    `require_in_reach` is given each part of an argument that may be a path.
    """
    takes_options = command[-1] != "--"
    for word in arguments:
        if "\0" in word:
            raise BadReply("An argument cannot hold a null character.")
        if len(word) > LONGEST_WORD:
            raise BadReply(f"Keep it within {LONGEST_WORD:,} characters.")
        is_file = word in draft.files or os.path.lexists(draft.root / word)
        if takes_options and word[:1] == "-" and not (is_file or _NUMBER.fullmatch(word)):
            raise BadReply(f"{shorten(word, 80)!r} would be an option. Start it in another way.")
        for piece in {word, *([] if is_file or " " in word else _BEFORE_A_PATH.split(word))}:
            if _may_be_a_path(draft.root, piece):
                require_in_reach(piece)


def _may_be_a_path(folder: Path, word: str) -> bool:
    """Whether a word may be a path, as against a sentence or the `//host/page` of a URL."""
    first = word.lstrip("/").partition("/")[0]
    if os.path.lexists(f"/{first}" if word[:1] == "/" else folder / first):
        return bool(first)
    is_short = len(word.encode(errors="replace")) <= LONGEST_NAME
    return word[:1] != "/" and " " not in word and is_short


def run_call(
    folder: Path,
    command: Command,
    arguments: Sequence[str],
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run a call with no shell, and return what it printed. Raises CommandFailed or Unanswered."""
    plain = [
        f"./{word}" if word[:1] == "-" and os.path.lexists(folder / word) else word
        for word in arguments
    ]
    return output_of([*command, *plain], folder, PATIENCE_SECONDS, variables=variables)
