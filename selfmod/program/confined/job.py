"""The job that selfmod gives to the confined process."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

MODULE = "program"
JOB_FILE, SOURCE_FILE, BYTECODE_FILE, LOADED_PART_FILE = "job", "program.py", "bytecode", "loaded"
CHUNKS_FILE = "chunks"
LITERAL = "__literal__"  # the function that stands in for a large literal
EDIT_FILE = "<reply>"
Report = Callable[[str, str], None]  # sends a key and a line of text, for `program.report` to read


class SandboxJob(NamedTuple):
    """What the parent asks: load the program, then run its `statements`, `command` or `tests`.

    It travels as a JSON array, so the fields go by position.
    """

    path: str
    data: Sequence[str]  # the names that are bound to literals
    computed: Sequence[str]  # and those that the file works out
    literals: dict[str, str]  # of the data that loading might alter
    report_loaded: bool
    statements: str = ""
    ignored: Sequence[str] = ()  # names that the statements bind and the program does not keep
    is_look: bool = False  # the data is not reported afterwards
    verbs: Sequence[str] = ()
    names: Sequence[tuple[str, str]] = ()
    workings: str = ""
    has_same_data: bool = True  # as when the workings were packed
    command: Sequence[str] = ()
    entry: str = ""  # the code that dispatches the command; without it, the function is called
    traced: str = ""  # the program's code, to learn what was overwritten without being read
    untraced: Sequence[tuple[str, int, int]] = ()  # how many first and last items of a name stay
    watched_folders: Sequence[str] = ()
    watched_variables: Sequence[str] = ()
    granted_network: bool = False
    transients: Sequence[tuple[str, str, str, int]] = ()  # see `lint.transients`
    shadows: Sequence[tuple[str, str]] = ()  # see `lint.shadows`
    declared_global: Sequence[str] = ()
    tests: Sequence[tuple[str, str]] = ()  # each a name, and a docstring if it is a doctest
    large: Sequence[tuple[str, Sequence[int]]] = ()  # data in chunks, each with those to report
    unloaded: Sequence[tuple[str, str]] = ()  # of those, what it can do without, with its bracket
