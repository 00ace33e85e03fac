"""Which specs may run their calls. The trust is pinned to a spec's path, text and scripts.

What a script loads in turn cannot be known. So while any call is trusted, a change to any file
that `may_be_loaded` has to be approved as code.
"""

import json
import posixpath
import re
from dataclasses import dataclass, field

from selfmod.check.calls import Command, executed, is_script
from selfmod.check.tree import Tree, is_markdown
from selfmod.folder.agent.trust import Untrusted, file_digests, how_to_trust
from selfmod.folder.calls import files_named, has_data_suffix
from selfmod.folder.workspace.spec import Spec
from selfmod.state.records import Records
from selfmod.state.trust import Pin, digest

_RECORD = "trusted-calls"
_WITHIN_A_WORD = re.compile(r"""[\s=|;&<>()'"`]+""")  # as in `sh -c "./a.sh | head"`
_RUN_UNASKED = re.compile(r"makefile|package\.json|test.*\.txt", re.IGNORECASE)
_INERT = re.compile(r".*\.(?:text|rst|org|html|ics|vcf)|(?:.*/)?(?:crontab|scenarios\.toml)")


@dataclass(frozen=True)
class _TrustedCalls:
    specs: dict[str, str] = field(default_factory=dict)  # each path with its fingerprint


def any_trusted(records: Records) -> bool:
    return bool(records.load(_RECORD, _TrustedCalls).specs)


def may_be_loaded(path: str) -> bool:
    """Whether a command might take a file for code or settings, as against prose or plain data."""
    is_plain = is_markdown(path) or has_data_suffix(path) or _INERT.fullmatch(path)
    return not is_plain or bool(_RUN_UNASKED.fullmatch(posixpath.basename(path)))


def words_of(command: Command) -> set[str]:
    """Whatever in a command may name a file."""
    return {*command, *(part for word in command for part in _WITHIN_A_WORD.split(word))}


def pinned(tree: Tree, spec: Spec) -> list[str]:
    """The files that count as a spec's code.

    So does any code in docs/ and memory/, where a tool may find it.
    """
    words = {word for command in spec.calls.values() for word in words_of(command)}
    run = {word for command in spec.calls.values() for word in executed(command)}
    among_data = {
        path
        for store in ("docs", "memory")
        for path in tree.files_under(store)
        if is_script(path) or _RUN_UNASKED.fullmatch(posixpath.basename(path))
    }
    scripts = {word for word in words if not has_data_suffix(word)}
    return files_named(tree.root, scripts | run | among_data)


def fingerprint(tree: Tree, spec: Spec) -> str:
    files = file_digests(tree.root, pinned(tree, spec))
    return digest([json.dumps([spec.text, spec.calls, *files])])


def pin(records: Records, fingerprints: dict[str, str]) -> None:
    """Trust these specs, and no others."""
    records.save(_RECORD, _TrustedCalls(fingerprints))


def require_trusted(records: Records, tree: Tree, spec: Spec) -> None:
    """Raises Untrusted if the spec has calls, and is not as it was when they were trusted."""
    if not spec.calls:
        return
    trust = Pin(code=records.load(_RECORD, _TrustedCalls).specs.get(spec.path))
    standing = trust.standing(lambda: fingerprint(tree, spec))
    if standing != "in force":
        cause = "are not trusted yet"
        if standing == "suspended":
            cause = "are suspended, since it or a script has changed"
        raise Untrusted(
            f"The calls of {spec.path} {cause}. To read and allow them: {how_to_trust(tree.root)}"
        )
