"""What a spec promises and who calls it: the rules `contract` and `update-callback`."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from selfmod.check.calls import has_calls, spec_calls
from selfmod.check.links.resolve import containing
from selfmod.check.markdown.document import Document, Paragraph, Sentence, words_of
from selfmod.check.markdown.front_matter import end_of
from selfmod.check.paths import dated, escapes, is_data, is_pattern, paths_in, within
from selfmod.check.rules.routing import is_upkeep
from selfmod.check.rules.scope import CheckScope, Prose, Severity, Violation
from selfmod.check.rules.stores import ALTERS, written_by
from selfmod.check.tree import Tree, is_checked
from selfmod.text import shorten

_NOTHING = re.compile(r"(?:|none|nothing|no files?|n/a|read-only)(?: *\(.*\))?\.?", re.IGNORECASE)
_FIELD = re.compile(r"`?([^\W\d][\w-]*)`?(\?)?(?:\s*(?:[:(=]|\s[-\u2013\u2014]\s).*)?", re.DOTALL)
_OPTIONAL = re.compile(r"(?<!not )\boptional\b|\bdefault", re.IGNORECASE)
_GIVEN = re.compile(
    r"""(?:^|\\n|[,;{(]|[.:]\s)[ \t>*`"'-]{0,12}([^\W\d][\w-]*)[*`"']{0,3} ?:(?!//)"""
    r"|(?<![\w-])([^\W\d][\w-]*) ?=(?!=)",
    re.MULTILINE,
)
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


@dataclass(frozen=True)
class Contract:
    """What a spec's front matter promises: the fields it expects and returns, and what it modifies.

    `expects` and `returns` hold the required fields. `accepted` and `offered` add the optional
    ones, and are None unless every field is named. `modifies` is None where it is not stated.
    """

    expects: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    modifies: tuple[str, ...] | None = None
    problems: tuple[str, ...] = ()
    accepted: tuple[str, ...] | None = None
    offered: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Call:
    """A place where an instruction hands work to a spec, or relies on one.

    `callee` is empty if `written` names no spec. `task` is None where it cannot be told.
    """

    line: int
    written: str
    callee: str
    task: str | None
    after: str  # the wording that may use the result
    kind: str  # "code", "handover" or "reliance"


def breaches(prose: Prose) -> Iterator[Violation]:
    """Where a file breaks its own contract, or that of a spec which it calls."""
    yield from _at_spec(prose)
    yield from _unusable_commands(prose.tree, prose.document)
    yield from _at_calls(prose.tree, prose.document, prose.derived(_calls))


def distant_callers(scope: CheckScope) -> Iterator[Violation]:
    """Where a change to a contract breaks a `delegate` in a file that the change leaves alone."""
    tree, touched = scope.tree, scope.touched or ()
    specs = [path for path in touched if is_checked(path) and _has_new_contract(tree, path)]
    names = {
        posixpath.basename(path.removesuffix("/README.md")).removesuffix(".md") for path in specs
    }
    if not names:  # finding callers means reading every file
        return
    untouched = [path for path in containing(tree, ["delegate"]) if path not in touched]
    for caller in scope.read(untouched):
        if any(name in caller.text for name in names) and scope.is_instruction(caller.path):
            yield from _at_calls(tree, caller, list(_in_code(tree, caller)))


def missing_callbacks(prose: Prose) -> Iterator[Violation]:
    if not prose.path.startswith("operations/"):
        return
    for line, callee in without_callback(prose):
        cause = f"This relies on `{callee}`, and does not say what to update when that changes."
        yield Violation(prose.path, line, cause, f'Add a line such as "{callback(callee)}"')


def without_callback(prose: Prose) -> list[tuple[int, str]]:
    """The line of each call that has no callback, and its callee."""
    path, document = prose.path, prose.document
    below = posixpath.dirname(path) + "/"
    lines: dict[str, int] = {}
    for call in prose.derived(_calls):
        routed = path.endswith("README.md") and call.callee.startswith(below)
        routed = routed and (call.kind == "reliance" or path == "operations/README.md")
        kernel = call.callee in ("operations/README.md", "operations/MEMORY.md")
        if call.callee.startswith("operations/") and not routed and not kernel:
            lines.setdefault(call.callee, call.line)
    if not lines or "callback" in document.text[: end_of(document.text)]:
        return []
    notes = list(filter(is_upkeep, prose.sentences))
    names = {callee: _name(callee) for callee in lines}
    every_name = set().union(*names.values())
    for note in notes:
        specific = paths_in(note.text) or not every_name.isdisjoint(note.words)
        if not specific and _ABOUT_CALLEES.search(f"{note.heading} {note.text.lower()}"):
            return []
    said = {word for note in notes for word in note.words}
    return [(line, callee) for callee, line in lines.items() if not names[callee] <= said]


def callback(callee: str) -> str:
    """The line that a caller of this spec should have."""
    return f"When `{callee}` changes, update the steps here that use it."


def contract_of(document: Document) -> Contract:
    nested = document.front_matter.get("contract")
    stated = nested if isinstance(nested, Mapping) else document.front_matter
    problems: list[str] = []
    expects, accepted = _fields(stated, "expects", problems)
    returns, offered = _fields(stated, "returns", problems)
    modifies = _patterns(stated["modifies"], problems) if "modifies" in stated else None
    return Contract(expects, returns, modifies, tuple(problems), accepted, offered)


def missing_fields(names: Iterable[str], text: str) -> list[str]:
    """Those of the fields that a task or a result does not give."""
    return _unknown(names, _fields_in(text))


def _has_contract(document: Document) -> bool:
    """Whether it may state one. This spares parsing the front matter, which takes longer."""
    if not document.text.startswith("---"):
        return False
    head = document.text[: document.text.find("\n---", 3)]
    return any(key in head for key in ("expects", "returns", "modifies"))


def _has_new_contract(tree: Tree, path: str) -> bool:
    document = tree.document(path)
    if document is None:
        return path in tree.gone and path.startswith("operations/")
    if not _has_contract(document):
        return False
    before = tree.unchanged.document(path) if path in tree.overlay.contents() else None
    return before is None or contract_of(before) != contract_of(document)


def _fields_in(text: str) -> list[str]:
    """The names given as `name: value`, `name=value` or a JSON key."""
    return list(dict.fromkeys(found[1] or found[2] for found in _GIVEN.finditer(text)))


def _unknown(names: Iterable[str], known: Iterable[str]) -> list[str]:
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
    required = (field[1] for field in named if not field[2] and not _OPTIONAL.search(field[0]))
    return tuple(required), tuple(field[1] for field in named) if complete else None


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
    """The patterns in `modifies`. What cannot be understood allows nothing."""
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


def _spec_at(tree: Tree, source: str, written: str) -> str:
    """The Markdown file that a path, a folder or a spec's bare name stands for, or ""."""
    for base in dict.fromkeys((posixpath.dirname(source), "", "operations")):
        path = posixpath.normpath(posixpath.join(base, written))
        for spec in (path,) if path.endswith(".md") else (f"{path}/README.md", f"{path}.md"):
            if spec != source and not escapes(spec) and tree.exists(spec):
                return spec
    return ""


def _calls(prose: Prose) -> list[Call]:
    found = list(_in_code(prose.tree, prose.document))
    for paragraph in prose.paragraphs:
        for at, sentence in enumerate(paragraph):
            text = sentence.text
            if ("/" in text or ".md" in text) and _may_name_spec(text) and "delegate(" not in text:
                found += _in_words(prose.tree, prose.path, sentence, paragraph[at + 1 : at + 9])
    return found


def _name(spec: str) -> set[str]:
    """The word that the spec goes by: "brief" for morning-brief/README.md."""
    name = posixpath.basename(spec.removesuffix("/README.md").removesuffix(".md"))
    return set(words_of(name)[-1:])


def _in_code(tree: Tree, document: Document) -> Iterator[Call]:
    text = document.text
    line, position = 1, 0
    for found in _DELEGATE.finditer(text) if "delegate(" in text else ():
        line += text.count("\n", position, found.start())
        position = found.start()
        task = found[3] if found[2] else found[4]
        if task and re.fullmatch(r"\.\.\.|…|<[^<>]*>|\{\w+\}", task):
            task = None
        after = text[found.end() : found.end() + 600].partition("delegate(")[0].partition("\n#")[0]
        if not is_pattern(found[1]):
            yield Call(line, found[1], _spec_at(tree, document.path, found[1]), task, after, "code")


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
    specs = [(path, spec) for path in paths if (spec := _spec_at(tree, source, path))]
    specs = [(path, spec) for path, spec in specs if not is_data(spec)]
    following = []
    for later in rest if verb else ():
        if _HANDS_OVER.search(later.text.lower()) and paths_in(later.text):
            break
        following.append(later)
    for written, spec in specs:
        alone = bool(verb) and len(specs) == 1
        told = [text[first.end() :]]
        for later in following:
            if later.opening and not text.endswith(":"):
                break
            told.append(later.text)
        after = "\n".join([text, *(later.text for later in following)]) if alone else ""
        task = "\n".join(told) if alone else None
        yield Call(sentence.line, written, spec, task, after, "handover" if verb else "reliance")


def _at_spec(prose: Prose) -> Iterator[Violation]:
    document = prose.document
    if not _has_contract(document):
        return
    path, contract = document.path, contract_of(document)
    for problem in contract.problems:
        key = next(key for key in ("modifies", "expects", "returns") if f"`{key}`" in problem)
        line = document.text.count("\n", 0, max(document.text.find(f"{key}:"), 0)) + 1
        cure = "List paths inside the workspace." if key == "modifies" else "List its fields."
        yield Violation(path, line, problem, cure, _severity(prose.tree))
    if contract.modifies is None:
        return
    for sentence in prose.sentences:
        if "/" in sentence.text or ".md" in sentence.text:
            for target in _outside(document, sentence, contract.modifies):
                cause = f"This changes `{target}`, which its `modifies` does not allow."
                cure = "Add the path to `modifies`, or change the step."
                yield Violation(path, sentence.line, cause, cure)


def _unusable_commands(tree: Tree, spec: Document) -> Iterator[Violation]:
    if has_calls(spec) and tree.is_workspace and posixpath.basename(spec.path) != "AGENT.md":
        try:
            spec_calls(tree, spec)
        except ValueError as error:
            line = spec.text.count("\n", 0, spec.text.find("\ncalls") + 1) + 1
            cure = "Give each call a name and a command, as in `weather: ./weather.sh`."
            yield Violation(spec.path, line, f"In `calls`, {error}.", cure, _severity(tree))


def _at_calls(tree: Tree, caller: Document, calls: list[Call]) -> Iterator[Violation]:
    for call in calls:
        severity = _severity(tree) if call.kind == "code" else "warning"
        if not call.callee:
            if tree.has_layout:
                cause = f"This delegates to `{call.written}`, which is no spec."
                yield Violation(caller.path, call.line, cause, "Name an existing spec.", severity)
        elif call.kind != "reliance":
            callee = tree.document(call.callee)
            if callee and _has_contract(callee):
                contract = contract_of(callee)
                for cause, cure in (*_arguments(call, contract), *_scope(caller, call, contract)):
                    yield Violation(caller.path, call.line, cause, cure, severity)
                for cause, cure in _results(call, contract):
                    yield Violation(caller.path, call.line, cause, cure)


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
        given = _fields_in(call.task)
        missing = _unknown(contract.expects, given)
    else:
        passing = _PASSES.search(call.task)
        said = _RESULT_STARTS.split(call.task[passing.end() if passing else 0 :])[0].lstrip(": ")
        given = _fields_in(said.replace("\n", ";").replace(" and ", ";"))
        given += re.findall(_NAME, re.sub(rf"[:=]`? ?{_NAME}", "", said)) if passing else []
        wording = f" {' '.join(words_of(call.task))} "
        unsaid = [
            name for name in contract.expects if f" {' '.join(words_of(name))} " not in wording
        ]
        missing = unsaid if given or passing else []
    for name in missing:
        yield (
            f"`{call.callee}` expects `{name}`, which this call does not give.",
            f"Add `{name}: VALUE` to the task, or take it out of the spec's `expects`.",
        )
    if contract.accepted is not None:
        for name in _unknown(dict.fromkeys(given), contract.accepted):
            yield (
                f"This call gives `{name}`, which `{call.callee}` does not expect.",
                f"Give only its fields ({_listed(contract.accepted)}), or add it to `expects`.",
            )


def _results(call: Call, contract: Contract) -> Iterator[tuple[str, str]]:
    if contract.offered is None:
        return
    used = " ".join(part for found in _USES.findall(call.after) for part in found)
    names = [name for name in re.findall(r"[\w-]+", used) if name != "and"]
    for name in _unknown(dict.fromkeys(names), (*contract.offered, *(contract.accepted or ()))):
        yield (
            f"This uses `{name}`, which `{call.callee}` does not return.",
            f"Use only its fields ({_listed(contract.offered)}), or add it to `returns`.",
        )


def _scope(caller: Document, call: Call, contract: Contract) -> Iterator[tuple[str, str]]:
    allowed = contract_of(caller).modifies if _has_contract(caller) else None
    for pattern in contract.modifies or ():
        if allowed is not None and not within(pattern, allowed):
            yield (
                f"`{call.callee}` modifies `{pattern}`, which this caller may not.",
                "Add the path to the caller's `modifies`, or narrow the callee's.",
            )


def _severity(tree: Tree) -> Severity:
    """A breach is an error only in a workspace: elsewhere these keys may mean something else."""
    return "error" if tree.has_layout else "warning"


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names) or "it has none"
