"""The `calls:` of an agent or a spec: reading it, and finding the scripts that a spec names."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping

from selfmod.check.markdown.document import Document
from selfmod.check.paths import escapes
from selfmod.check.tree import Tree

Command = tuple[str, ...]
_SCRIPT = re.compile(
    r"\.(?:py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|lua|awk|sed|jq|go|mk|ps1|applescript)$",
    re.IGNORECASE,
)
_INTERPRETER = re.compile(r"(?:ba|da|z|k|fi)?sh|python[\d.]*|node|ruby|perl|php|lua|g?awk|make")


def read_calls(value: object) -> dict[str, Command]:
    """Names with their commands. A name by itself is its own command. Raises ValueError."""
    if isinstance(value, Mapping):
        return {str(name): _command(name, command) for name, command in value.items()}
    calls: dict[str, Command] = {}
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, Mapping):
            calls |= read_calls(entry)
        else:
            command = _command(entry, entry)
            calls[os.path.basename(command[0])] = command
    return calls


def _command(name: object, written: object) -> Command:
    try:
        words = shlex.split(written) if isinstance(written, str) else written
    except ValueError as error:
        raise ValueError(f"the quotes in the call `{name}` do not match") from error
    if isinstance(words, list) and words and all(type(word) in (str, int) for word in words):
        if "\0" in "".join(map(str, words)):
            raise ValueError(f"the call `{name}` holds a null character")
        return os.path.expanduser(str(words[0])), *map(str, words[1:])
    raise ValueError(f"the call `{name}` needs a command, as in `tag: exiftool -q`")


def has_calls(document: Document) -> bool:
    """Whether it states any. Most front matter need not be parsed to tell."""
    text = document.text
    may_have = text.startswith("---") and "calls" in text[: text.find("\n---", 3)]
    return may_have and bool(document.front_matter.get("calls"))


def spec_calls(tree: Tree, spec: Document) -> dict[str, Command]:
    """A spec's calls, as they are run from the top of the workspace. Raises ValueError."""
    calls = read_calls(spec.front_matter["calls"]) if has_calls(spec) else {}
    return {name: _from_top(tree, spec.path, name, command) for name, command in calls.items()}


def is_script(path: str) -> bool:
    """Whether its suffix is that of a programming language."""
    return bool(_SCRIPT.search(path))


def executed(command: Command) -> list[str]:
    """The words that are run, whatever their suffix: the first, and an interpreter's operand."""
    operands = (
        next((word for word in command[at + 1 :] if word[:1] != "-"), "")
        for at, program in enumerate(command)
        if _INTERPRETER.fullmatch(posixpath.basename(program))
    )
    return [command[0], *filter(None, operands)]


def _from_top(tree: Tree, spec: str, name: str, command: Command) -> Command:
    """The command with the path from the top for each script, which may lie beside the spec."""
    run, words = executed(command), list(command)
    for at, word in enumerate(command):
        is_named_as_file = is_script(word) or word.startswith("./") or (at == 0 and "/" in word)
        if not is_named_as_file or word.startswith(("/", "~")):
            continue
        beside = posixpath.join(posixpath.dirname(spec), word)
        places = dict.fromkeys(map(posixpath.normpath, (beside, word)))
        found = [path for path in places if tree.exists(path) and not tree.is_dir(path)]
        if len(found) > 1:
            raise ValueError(
                f"`{word}` in the call `{name}` could be `{found[0]}` or `{found[1]}`, "
                "so rename one of them"
            )
        if found:
            words[at] = f"./{found[0]}"
        elif word in run and not escapes(word) and (at == 0 or " " not in word):
            raise ValueError(
                f"the call `{name}` runs `{word}`, which is neither beside the spec nor at the top"
            )
    return tuple(words)
