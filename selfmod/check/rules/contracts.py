"""What a spec promises and who calls it: the rules `contract` and `update-callback`."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from selfmod.check.findings import Finding, Severity
from selfmod.check.markdown.document import Document, Paragraph, Sentence, paragraphs, words_of
from selfmod.check.markdown.front_matter import end_of
from selfmod.check.paths import covers, dated, escapes, is_pattern, paths_in, within
from selfmod.check.rules.routing import is_upkeep
from selfmod.check.rules.stores import ALTERS, written_by
from selfmod.check.tree import Tree
from selfmod.text import shorten

# PART: What a spec's front matter promises: the fields it expects and returns, and what it
# modifies.

__all__ = ["Contract", "contract_of", "covers", "fields_in", "missing_fields"]

_NOTHING = re.compile(r"(?:|none|nothing|no files?|n/a|read-only)(?: *\(.*\))?\.?", re.IGNORECASE)
_FIELD = re.compile(r"`?([^\W\d][\w-]*)`?(\?)?(?:\s*(?:[:(=]|\s[-\u2013\u2014]\s).*)?", re.DOTALL)
_OPTIONAL = re.compile(r"(?<!not )\boptional\b|\bdefault", re.IGNORECASE)
_GIVEN = re.compile(
    r"""(?:^|\\n|[,;{(]|[.:]\s)[ \t>*`"'-]{0,12}([^\W\d][\w-]*)[*`"']{0,3} ?:(?!//)"""
    r"|(?<![\w-])([^\W\d][\w-]*) ?=(?!=)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Contract:
    """`expects` and `returns` hold the required fields. `modifies` is None where it is not stated.

    `accepted` and `offered` add the optional fields, and are None unless every field is named.
    """

    expects: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    modifies: tuple[str, ...] | None = None
    problems: tuple[str, ...] = ()
    accepted: tuple[str, ...] | None = None
    offered: tuple[str, ...] | None = None


def contract_of(document: Document) -> Contract:
    nested = document.front_matter.get("contract")
    stated = nested if isinstance(nested, Mapping) else document.front_matter
    problems: list[str] = []
    expects, accepted = _fields(stated, "expects", problems)
    returns, offered = _fields(stated, "returns", problems)
    modifies = _patterns(stated["modifies"], problems) if "modifies" in stated else None
    return Contract(expects, returns, modifies, tuple(problems), accepted, offered)


def fields_in(text: str) -> list[str]:
    """The names given as `name: value`, `name=value` or a JSON key."""
    return list(dict.fromkeys(found[1] or found[2] for found in _GIVEN.finditer(text)))


def missing_fields(names: Iterable[str], text: str) -> list[str]:
    return strangers(names, fields_in(text))


def strangers(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """The names that are not known, whatever their case, and with `-` the same as `_`."""
    plain = {name.lower().replace("-", "_") for name in known}
    return [name for name in names if name.lower().replace("-", "_") not in plain]


def _fields(
    stated: Mapping[str, object], key: str, problems: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    if key not in stated:
        return (), None
    entries = _entries(stated[key])
    if entries is None:
        problems.append(f"`{key}` is not a list of field names, a mapping or a sentence.")
        return (), None
    named = [found for entry in entries if (found := _FIELD.fullmatch(entry.strip()))]
    complete = len(named) == len(entries)
    if isinstance(stated[key], str) and not complete:
        return (), None
    required = (each[1] for each in named if not each[2] and not _OPTIONAL.search(each[0]))
    return tuple(required), tuple(each[1] for each in named) if complete else None


def _entries(value: object, nested: bool = False) -> list[str] | None:
    """Each field as `name` or `name: description`."""
    if isinstance(value, str) and nested:
        return [value]
    if value is None or isinstance(value, str):
        text = (value or "").strip()
        return [] if _NOTHING.fullmatch(text) else re.split(r",(?![^()]{0,200}\))|\n", text)
    if isinstance(value, Mapping):
        if nested and len(value) > 1 and isinstance(value.get("name"), str):
            return [f"{value['name']}: {_described(value)}"]
        return [f"{name}: {_described(about)}" for name, about in value.items()]
    if isinstance(value, list) and not nested:
        parts = [_entries(item, nested=True) for item in value]
        return None if None in parts else [entry for part in parts for entry in part or ()]
    return None


def _described(about: object) -> str:
    if isinstance(about, Mapping):
        optional = about.get("required") is False or about.get("optional") or "default" in about
        return "optional" if optional else ""
    return about if isinstance(about, str) else ""


def _patterns(value: object, problems: list[str]) -> tuple[str, ...]:
    """What cannot be understood allows nothing."""
    patterns: list[str] = []
    for item in value if isinstance(value, list | Mapping) else [value]:
        entry = next(iter(item), None) if isinstance(item, Mapping) else item
        if entry is None or entry is False:
            continue
        if not isinstance(entry, str):
            problems.append("`modifies` holds something that is not a path.")
        elif not _NOTHING.fullmatch(entry := dated(entry.strip())):
            for pattern in _written(entry):
                if fault := _fault(pattern):
                    problems.append(f"`{shorten(pattern, 80)}` in `modifies` {fault}.")
                else:
                    patterns.append(pattern.removeprefix("./"))
    return tuple(patterns)


def _written(entry: str) -> list[str]:
    if not re.search(r"[\s`]", entry) or re.fullmatch(r"[\w-]+/[^,.`(]*\.\w+", entry):
        return [entry]
    return paths_in(entry) or [entry]


def _fault(pattern: str) -> str:
    if escapes(pattern):
        return "leads outside the workspace"
    if ".git" in pattern.split("/"):
        return "is inside .git"
    if "\\" in pattern or any(pattern.count(a) != pattern.count(b) for a, b in ("[]", "{}", "<>")):
        return "is not a well-formed pattern"
    return ""


# PART: One instruction handing work to a spec: the rules `update-callback` and `contract`.

_DELEGATE = re.compile(
    r"""\bdelegate\(\s*(?:spec\s*=\s*)?["']([^"'\n]{1,300})["']"""
    r"""(?:\s*,\s*(?:task\s*=\s*)?f?("{3}|"|')((?:\\.|[^\\]){0,2000}?)\2\s*\)"""
    r"""|\s*,\s*(\{[^()]{0,2000}\})\s*\))?""",
    re.DOTALL,
)
_HANDS_OVER = re.compile(
    r"\b(?:delegat\w+|call(?:s|ing)?|invok\w+|runs?|executes?|spawns?|triggers?|hands?)\b"
)
_RELIES = re.compile(
    r"\b(?:follow(?:s|ing)?|uses?|using|appl(?:y|ies)|per|according to|defers?|rel(?:y|ies)"
    r"|depends?|(?:described|defined|specified) in|see)\b"
)
_DATA_PATH = re.compile(r"(?:docs|memory)/[\w./{}-]*")
_NOT_A_CALL = re.compile(r"\b(?:never|not|don't|by|callers?)\b[^.,;]{0,20}$")
_ABOUT_CALLEES = re.compile(
    r"callee|call ?-?back|delegat|depend|upstream|referenced|linked|\bcall(?:s|ed)?\b"
    r"|\b(?:if|when|whenever|should) (?:it|its|they|their|that|those|either|any of|anything)\b"
)


@dataclass(frozen=True)
class Call:
    """`callee` is empty if `written` names no spec. `task` is None where it cannot be told."""

    line: int
    written: str
    callee: str
    task: str | None
    after: str  # the wording that may use the result
    kind: str  # "code", "handover" or "reliance"


def spec_at(tree: Tree, source: str, written: str) -> str:
    """The Markdown file that a path, a folder or a spec's bare name stands for, or ""."""
    for base in dict.fromkeys((posixpath.dirname(source), "", "operations")):
        path = posixpath.normpath(posixpath.join(base, written))
        for each in (path,) if path.endswith(".md") else (f"{path}/README.md", f"{path}.md"):
            if each != source and not escapes(each) and tree.exists(each):
                return each
    return ""


def calls_in(tree: Tree, document: Document, prose: list[Paragraph]) -> list[Call]:
    found = list(_in_code(tree, document)) if "delegate(" in document.text else []
    for paragraph in prose:
        for at, sentence in enumerate(paragraph):
            text = sentence.text
            if ("/" in text or ".md" in text) and _may_name_spec(text) and "delegate(" not in text:
                found += _in_words(tree, document.path, sentence, paragraph[at + 1 : at + 9])
    return found


def callback(callee: str) -> str:
    return f"When `{callee}` changes, update the steps here that use it."


def without_callback(tree: Tree, document: Document) -> list[tuple[int, str]]:
    """The line of each call that has no callback, and its callee."""
    prose = paragraphs(document)
    return _uncovered(document, prose, calls_in(tree, document, prose))


def callbacks(document: Document, prose: list[Paragraph], calls: list[Call]) -> Iterator[Finding]:
    for line, callee in _uncovered(document, prose, calls):
        cause = f"This relies on `{callee}`, and does not say what to update when that changes."
        cure = f'Add a line such as "{callback(callee)}"'
        yield Finding(document.path, line, "update-callback", "warning", cause, cure)


def _uncovered(
    document: Document, prose: list[Paragraph], calls: list[Call]
) -> list[tuple[int, str]]:
    path = document.path
    below = posixpath.dirname(path) + "/"
    lines: dict[str, int] = {}
    for call in calls:
        routed = path.endswith("README.md") and call.callee.startswith(below)
        routed = routed and (call.kind == "reliance" or path == "operations/README.md")
        kernel = call.callee in ("operations/README.md", "operations/MEMORY.md")
        if call.callee.startswith("operations/") and not routed and not kernel:
            lines.setdefault(call.callee, call.line)
    if not lines or "callback" in document.text[: end_of(document.text)]:
        return []
    notes = [each for paragraph in prose for each in paragraph if is_upkeep(each)]
    names = {callee: _name(callee) for callee in lines}
    every_name = set().union(*names.values())
    for note in notes:
        specific = paths_in(note.text) or not every_name.isdisjoint(note.words)
        if not specific and _ABOUT_CALLEES.search(f"{note.heading} {note.text.lower()}"):
            return []
    said = {word for note in notes for word in note.words}
    return [(line, callee) for callee, line in lines.items() if not names[callee] <= said]


def _name(spec: str) -> set[str]:
    """The word that the spec goes by: "brief" for morning-brief/README.md."""
    name = posixpath.basename(spec.removesuffix("/README.md").removesuffix(".md"))
    return set(words_of(name)[-1:])


def _in_code(tree: Tree, document: Document) -> Iterator[Call]:
    text = document.text
    line, position = 1, 0
    for found in _DELEGATE.finditer(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        task = found[3] if found[2] else found[4]
        if task and re.fullmatch(r"\.\.\.|…|<[^<>]*>|\{\w+\}", task):
            task = None
        after = text[found.end() : found.end() + 600].partition("delegate(")[0].partition("\n#")[0]
        if not is_pattern(found[1]):
            yield Call(line, found[1], spec_at(tree, document.path, found[1]), task, after, "code")


def _may_name_spec(text: str) -> bool:
    rest = _DATA_PATH.sub("", text)
    return "/" in rest or ".md" in rest


def _in_words(tree: Tree, source: str, sentence: Sentence, rest: Paragraph) -> Iterator[Call]:
    text = sentence.text
    lower = text.lower()
    verb = _HANDS_OVER.search(lower)
    first = verb or _RELIES.search(lower)
    if not first or _NOT_A_CALL.search(lower[: first.start()]) or is_upkeep(sentence):
        return
    paths = [path for path in paths_in(text[first.end() :]) if not is_pattern(path)]
    specs = [(path, spec) for path in paths if (spec := spec_at(tree, source, path))]
    specs = [(path, spec) for path, spec in specs if not spec.startswith(("docs/", "memory/"))]
    following = []
    for each in rest if verb else ():
        if _HANDS_OVER.search(each.text.lower()) and paths_in(each.text):
            break
        following.append(each)
    for written, spec in specs:
        alone = bool(verb) and len(specs) == 1
        told = [text[first.end() :]]
        for each in following:
            if each.opening and not text.endswith(":"):
                break
            told.append(each.text)
        after = "\n".join([text, *(each.text for each in following)]) if alone else ""
        task = "\n".join(told) if alone else None
        yield Call(sentence.line, written, spec, task, after, "handover" if verb else "reliance")


# PART: The rule `contract`: whether a spec and its callers keep to what its front matter states.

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
