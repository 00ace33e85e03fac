"""The rule `contract`: whether a spec and its callers keep to what its front matter states."""

import posixpath
import re
from collections.abc import Iterator

from selfmod.check.calls import Call
from selfmod.check.contracts import Contract, contract_of, fields_in, strangers
from selfmod.check.document import Document
from selfmod.check.finding import Finding, Severity
from selfmod.check.patterns import within
from selfmod.check.routing import is_upkeep
from selfmod.check.sentences import Sentence, words_of
from selfmod.check.tree import Tree
from selfmod.check.writes import ALTERS, written_by

_NAME = r"`([^\W\d][\w-]*)`"
_NAMES = r"((?:`[\w-]+`(?:,? and |, )?){1,10})"
_PASSES = re.compile(
    r"\b(?:with|pass(?:es|ing)?|giv(?:es?|ing)|provid(?:es?|ing)|inputs?)\b", re.IGNORECASE
)
_RESULT_STARTS = re.compile(
    r"\b(?:returns?|returned|results?|gives? back|and (?:use|take|read|put)|then)\b", re.IGNORECASE
)
_USES = re.compile(
    rf"\b(?:returned|resulting|result's|its|returns|gives back) (?:the |an? |fields? )*{_NAMES}"
    rf"|{_NAMES}(?: fields?| values?)? (?:(?:that |which )?it returns|returned"
    r"|(?:from|of|in) (?:the|its) (?:result|reply|answer|output))"
    r"""|\bresult(?:\.(\w+)\b(?!\()|\[["'](\w+)["']\])"""
)


def has_contract(document: Document) -> bool:
    """Told without parsing the front matter, which takes longer."""
    if not document.text.startswith("---"):
        return False
    head = document.text[: document.text.find("\n---", 3)]
    return any(key in head for key in ("expects", "returns", "modifies"))


def at_spec(tree: Tree, document: Document, sentences: list[Sentence]) -> Iterator[Finding]:
    if not has_contract(document):
        return
    path, contract = document.path, contract_of(document)
    for problem in contract.problems:
        key = next(key for key in ("modifies", "expects", "returns") if f"`{key}`" in problem)
        line = document.text.count("\n", 0, max(document.text.find(f"{key}:"), 0)) + 1
        cure = "List paths inside the workspace." if key == "modifies" else "List its fields."
        yield _found(path, line, _firm(tree), problem, cure)
    if contract.modifies is None:
        return
    for sentence in sentences:
        if "/" in sentence.text or ".md" in sentence.text:
            for target in _outside(document, sentence, contract.modifies):
                cause = f"This changes `{target}`, which its `modifies` does not allow."
                cure = "Add the path to `modifies`, or change the step."
                yield _found(path, sentence.line, "warning", cause, cure)


def at_calls(tree: Tree, caller: Document, calls: list[Call]) -> Iterator[Finding]:
    for call in calls:
        severity = _firm(tree) if call.kind == "code" else "warning"
        if not call.callee:
            if tree.has_layout:
                cause = f"This delegates to `{call.written}`, which is no spec."
                yield _found(caller.path, call.line, severity, cause, "Name an existing spec.")
        elif call.kind != "reliance":
            callee = tree.document(call.callee)
            if callee and has_contract(callee):
                contract = contract_of(callee)
                for cause, cure in (*_arguments(call, contract), *_scope(caller, call, contract)):
                    yield _found(caller.path, call.line, severity, cause, cure)
                for cause, cure in _results(call, contract):
                    yield _found(caller.path, call.line, "warning", cause, cure)


def _outside(document: Document, sentence: Sentence, allowed: tuple[str, ...]) -> Iterator[str]:
    for target in written_by(sentence, ALTERS):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(document.path), target))
        named = any(posixpath.basename(pattern) == target for pattern in allowed)
        if not (within(target, allowed) or within(beside, allowed) or named or is_upkeep(sentence)):
            yield target


def _arguments(call: Call, contract: Contract) -> Iterator[tuple[str, str]]:
    if call.task is None:
        return
    if call.kind == "code":
        given = fields_in(call.task)
        missing = strangers(contract.expects, given)
    else:
        passing = _PASSES.search(call.task)
        said = _RESULT_STARTS.split(call.task[passing.end() if passing else 0 :])[0].lstrip(": ")
        given = fields_in(said.replace("\n", ";").replace(" and ", ";"))
        given += re.findall(_NAME, re.sub(rf"[:=]`? ?{_NAME}", "", said)) if passing else []
        wording = f" {' '.join(words_of(call.task))} "
        unsaid = [
            name for name in contract.expects if f" {' '.join(words_of(name))} " not in wording
        ]
        missing = unsaid if given or passing else []
    for name in missing:
        yield (
            f"`{call.callee}` expects `{name}`, which this call does not give.",
            (f"Add `{name}: VALUE` to the task, or take it out of the spec's `expects`."),
        )
    if contract.accepted is not None:
        for name in strangers(dict.fromkeys(given), contract.accepted):
            yield (
                f"This call gives `{name}`, which `{call.callee}` does not expect.",
                (f"Give only its fields ({_listed(contract.accepted)}), or add it to `expects`."),
            )


def _results(call: Call, contract: Contract) -> Iterator[tuple[str, str]]:
    if contract.offered is None:
        return
    used = " ".join(part for found in _USES.findall(call.after) for part in found)
    names = [name for name in re.findall(r"[\w-]+", used) if name != "and"]
    for name in strangers(dict.fromkeys(names), (*contract.offered, *(contract.accepted or ()))):
        yield (
            f"This uses `{name}`, which `{call.callee}` does not return.",
            (f"Use only its fields ({_listed(contract.offered)}), or add it to `returns`."),
        )


def _scope(caller: Document, call: Call, contract: Contract) -> Iterator[tuple[str, str]]:
    allowed = contract_of(caller).modifies if has_contract(caller) else None
    for pattern in contract.modifies or ():
        if allowed is not None and not within(pattern, allowed):
            yield (
                f"`{call.callee}` modifies `{pattern}`, which this caller may not.",
                ("Add the path to the caller's `modifies`, or narrow the callee's."),
            )


def _firm(tree: Tree) -> Severity:
    """Elsewhere these keys may mean something else."""
    return "error" if tree.has_layout else "warning"


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names) or "it has none"


def _found(path: str, line: int, severity: Severity, cause: str, cure: str) -> Finding:
    return Finding(path, line, "contract", severity, cause, cure)
