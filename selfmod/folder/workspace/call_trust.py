"""Which specs may run their calls. The trust is pinned to a spec's path, text and scripts."""

import json
import posixpath
import re
from dataclasses import dataclass, field

from selfmod.check.calls import executed, has_calls, is_script
from selfmod.check.tree import Tree
from selfmod.folder.agent.trust import Untrusted, file_digests, how_to_trust
from selfmod.folder.calls import files_named, has_data_suffix
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.subject import DATA, Stores
from selfmod.state.records import Records
from selfmod.state.trust import Pin, digest

_RECORD = "trusted-calls"
_WITHIN_A_WORD = re.compile(r"""[\s=|;&<>()'"`]+""")  # as in `sh -c "./a.sh | head"`
_RUN_UNASKED = re.compile(r"makefile|package\.json|test.*\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class _TrustedCalls:
    specs: dict[str, str] = field(default_factory=dict)  # each path with its fingerprint


def specs_with_calls(tree: Tree) -> list[str]:
    stores = Stores(tree)
    paths = (path for path in tree.documents if posixpath.basename(path) != AGENT_FILE)
    documents = filter(None, map(tree.document, filter(stores.is_instruction, paths)))
    return [document.path for document in documents if has_calls(document)]


def pinned(tree: Tree, spec: Spec) -> list[str]:
    """The files that count as a spec's code.

    So does any code in docs/ and memory/, where a model writes freely and a tool may find it.
    """
    words = {word for command in spec.calls.values() for word in command}
    words |= {part for word in words for part in _WITHIN_A_WORD.split(word)}
    run = {word for command in spec.calls.values() for word in executed(command)}
    among_data = {
        path
        for store in DATA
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
