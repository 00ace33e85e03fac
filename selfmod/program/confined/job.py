"""What the parent asks of the confined process."""

from collections.abc import Sequence
from typing import NamedTuple

MODULE = "program"
JOB_FILE, SOURCE_FILE, BYTECODE_FILE, LOADED_PART_FILE = "job", "program.py", "bytecode", "loaded"
EDIT_FILE = "<reply>"


class Job(NamedTuple):
    """Load the program, report its data, then run its `statements`, `command` or `tests`."""

    path: str
    data: Sequence[str]
    computed: Sequence[str]
    literals: dict[str, str]  # of the data that loading might alter
    report_loaded: bool
    statements: str = ""
    ignored: Sequence[str] = ()
    is_look: bool = False
    verbs: Sequence[str] = ()
    names: Sequence[tuple[str, str]] = ()
    workings: str = ""
    has_same_data: bool = True  # as when the workings were packed
    command: Sequence[str] = ()
    entry: str = ""  # the code that dispatches the command; without it, the function is called
    traced: str = ""  # the program's code, to learn what was overwritten without being read
    watched_folders: Sequence[str] = ()
    watched_variables: Sequence[str] = ()
    granted_network: bool = False
    transients: Sequence[tuple[str, str, str, int]] = ()  # as in `source/transient`
    shadows: Sequence[tuple[str, str]] = ()  # likewise
    declared_global: Sequence[str] = ()
    tests: Sequence[tuple[str, str]] = ()  # each a name, and a docstring if it is a doctest
