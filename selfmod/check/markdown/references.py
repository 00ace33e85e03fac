"""Finding what looks like a path in Markdown. No pattern here rescans a long line."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

Kind = Literal["link", "code", "bare", "import"]

_SUFFIXES = """md markdown mdx mdc txt rst json jsonl json5 ndjson yaml yml toml ini cfg conf env
csv tsv xml html css py pyi ipynb js mjs cjs jsx ts tsx sh bash zsh ps1 go rs rb java kt swift c h
cpp php lua sql db sqlite log lock plist pdf png jpg jpeg gif svg webp docx xlsx pptx zip"""
SUFFIXES = frozenset(_SUFFIXES.split())
SCRIPTS = frozenset({"py", "sh", "bash", "zsh", "ps1", "js", "mjs", "cjs", "ts", "rb"})
_LONGEST = 400
_PATTERN = re.compile(r"[*<>{}\[\]$%^\\…|]|\.\.\.|^[~@:-]|^[A-Za-z]:|YYYY|yyyy|path/to/")
_DOMAIN = re.compile(r"[\w.-]+\.(?:com|org|net|io|ai|dev|app|co|gov|edu|me|cn|sh|so|gg)/")
_INLINE = re.compile(
    r"""`(?<![`\\]`)(?P<ticks>`{0,3}+)(?P<code>[^`\n](?:[^`\n]++|\n(?![ \t]*+(?:\n|[-*#|] ))
            |`(?<!``)(?!(?P=ticks)(?!`))`*+){0,20}+)`(?P=ticks)
      | \]\([ \t]*+(?:<(?P<angled>[^<>\n]{1,400}+)>
            |(?P<link>(?:[^\s()]|\([^\s()]{0,99}+\)|[ ](?![ "'()])){1,2000}+))
            (?:[ \t]++(?:"[^"\n]{0,400}+"|'[^'\n]{0,400}+'))?[ \t]*+\)
      | \]:[ \t]++(?:<(?P<angled_definition>[^<>\n]{1,400}+)>|(?P<definition>[^\s`]++))
            (?=[ \t]*+(?:\n|\Z|["']))
      | \[\[(?P<wiki>[^\[\]|\n]{1,200}+)(?:\|[^\[\]\n]{0,200}+)?\]\]
      | <(?:a|img)\s[^<>]{0,300}?\b(?:href|src)=["'](?P<attribute>[^"'<>\n]{1,400}+)["']""",
    re.VERBOSE,
)
_DEFINED_LABEL = re.compile(r"(?:\A|\n) {0,3}\[[^\^\[\]\n][^\[\]\n]*\Z")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//|www\.")
# Words are found by their slash or dot, which is many times quicker than trying each word.
_CLUE = re.compile(r"[/.](?:(?<=/)|(?=[a-z]))")
_BREAKS = r"""\s`"'(),;|=!?\u2013\u2014\u2018-\u201f\u2190-\u21ff\u3001-\u3011\uff01-\uff1f"""
_RUN = re.compile(f"[^{_BREAKS}]*+")
_OWN_FOLDER = re.compile(
    r"(?:\{baseDir\}|(?:\$\{?)?(?:CLAUDE_)?(?:SKILL|PROJECT)_DIR\}?"
    r"|[~/$][\w/.-]*?\.openclaw/workspace)/"
)
_PLAIN_PATH = re.compile(r"\w[\w./-]{0,300}")
_PLACE_IN_FILE = re.compile(r"::.*|:[\w.-]*\Z|:\d.*")
_NAME_WITH_SPACES = re.compile(r"(?:[^\W_]|\.\.?/)[\w./&,'()-]*+(?: [\w(&][\w./&,'()-]*+| -(?= ))+")
_COMMAND = re.compile(r"[a-z][\w-]* .*/|(?:cat|read|open|python3?|node|bash|sh|source|rm|git) ")


class Reference(NamedTuple):
    """A place in a text that looks like a path.

    `written` is `text[start:end]`: the path alone, and empty for a link within the file.
    """

    line: int
    start: int
    end: int
    written: str
    anchor: str
    kind: Kind
    wiki: bool = False  # a link in double brackets, which may leave out folder and suffix

    @property
    def path(self) -> str:
        if self.kind == "link" and "%" in self.written:
            return unquote(self.written, errors="surrogateescape")
        return self.written


_Found = tuple[int, str, str, Kind, bool]


def suffix_of(path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem else ""


def is_literal(reference: Reference) -> bool:
    """Whether its form is a path's: not a glob, a variable, an address or words such as yes/no."""
    path = reference.path
    if _PATTERN.search(path) or _DOMAIN.match(path):
        return False
    if reference.kind == "link":
        return True
    if reference.kind == "bare" and " " in path:
        return False
    has_suffix = suffix_of(path) in SUFFIXES
    is_list = any(suffix_of(part) in SUFFIXES for part in path.split("/")[:-1])
    is_folder = path.endswith("/") or (reference.kind == "code" and "/" in path)
    return (has_suffix or is_folder) and not is_list and not path.startswith("/")


def in_prose(visible: str) -> list[Reference]:
    """The links, code spans and bare paths in a text whose asides are blanked out."""
    return _numbered(visible, _inline(visible))


def in_asides(text: str, spans: list[tuple[int, int]]) -> list[Reference]:
    """The bare paths in these spans of a text."""
    return _numbered(text, (word for span in spans for word in _words(text, *span, "bare")))


def _numbered(text: str, found: Iterable[_Found]) -> list[Reference]:
    references, line, counted = [], 1, 0
    for start, written, anchor, kind, wiki in found:
        line += text.count("\n", counted, start)
        counted = start
        references.append(Reference(line, start, start + len(written), written, anchor, kind, wiki))
    return references


def _inline(text: str) -> Iterator[_Found]:
    position = 0
    for found in _INLINE.finditer(text):
        group = found.lastgroup or ""
        opening = found.start()
        if group.endswith("definition") and not _is_definition(text, opening, found[group]):
            continue
        if _CLUE.search(text, position, opening):
            yield from _words(text, position, opening, "bare")
        position = found.end()
        if group == "code":
            yield from _code(text, *found.span(group))
        elif group != "link" or _is_link(text, opening):
            yield from _link(found[group], found.start(group), group == "wiki")
    yield from _words(text, position, len(text), "bare")


def _is_definition(text: str, bracket: int, target: str) -> bool:
    is_path = "/" in target or target.startswith("#") or suffix_of(target.partition("#")[0])
    return bool(is_path and _DEFINED_LABEL.search(text[max(bracket - 200, 0) : bracket]))


def _is_link(text: str, bracket: int) -> bool:
    """Whether `](` ends a link: not `\\[escaped](x)`, nor code such as `handlers[name](event)`."""
    start = text.rfind("[", max(bracket - 1000, 0), bracket)
    before = text[max(start - 1, 0) : start]
    if start < 0 or before == "\\" or text[bracket - 1] == "\\":
        return False
    is_index = before.isascii() and before.isalnum()
    return not (is_index and text[bracket + 2 : text.index(")", bracket)].isidentifier())


def _link(target: str, start: int, wiki: bool) -> Iterator[_Found]:
    if not _SCHEME.match(target):
        path, _, anchor = target.partition("#")
        path = path.rstrip("\\ ") if wiki else path.partition("?")[0]
        yield start, path, unquote(anchor), "link", wiki


def _code(text: str, start: int, end: int) -> Iterator[_Found]:
    code = text[start:end]
    path, _, anchor = code.partition("#")
    is_plain = _PLAIN_PATH.fullmatch(code) and not _OWN_FOLDER.match(code)
    if is_plain and ("/" in code or suffix_of(code) in SUFFIXES):
        yield start, code, "", "code", False  # by far the commonest case
    elif " " in path and suffix_of(path) in SUFFIXES and _is_one_name(path):
        yield start, path, anchor, "code", False
    else:
        yield from _words(text, start, end, "code")


def _is_one_name(code: str) -> bool:
    if len(code) > _LONGEST or not _NAME_WITH_SPACES.fullmatch(code) or _COMMAND.match(code):
        return False
    return not any(suffix_of(word.rstrip(",")) in SUFFIXES for word in code.split()[:-1])


def _words(text: str, position: int, end: int, kind: Kind) -> Iterator[_Found]:
    while clue := _CLUE.search(text, position, end):
        middle = clue.start()
        earlier = text[max(position, middle - _LONGEST) : middle][::-1]
        before, after = _RUN.match(earlier), _RUN.match(text, middle, end)
        assert before and after
        start, position = middle - before.end(), after.end()
        if position - start < _LONGEST and (found := _word(text[start:position], start, kind)):
            yield found


def _word(word: str, start: int, kind: Kind) -> _Found | None:
    if "://" in word:
        return None
    end = start + len(word)
    if kind == "bare":
        word = _undecorated(word)
        start = end - len(word)
        word = word.rstrip(".:*_~" + "]" * ("[" not in word) + ">" * ("<" not in word))
    if word.startswith("@") and suffix_of(word.partition("#")[0]) in SUFFIXES:
        word, start, kind = word[1:], start + 1, "import" if kind == "bare" else kind
    if own := _OWN_FOLDER.match(word):
        word, start = word[own.end() :], start + own.end()
    path, _, anchor = word.partition("#")
    if ":" in path:
        path = _PLACE_IN_FILE.sub("", path)
    if ("/" in path and path.strip("./")) or suffix_of(path) in SUFFIXES:
        return start, path, anchor, kind, False
    return None


def _undecorated(word: str) -> str:
    """The word without the emphasis or bracket that opens it."""
    if word.startswith("_") and word.rstrip(".:").endswith("_"):
        return word.lstrip("_")
    if word.startswith("[") and "]" not in word.rstrip("].:*"):
        word = word[1:]
    return word if word.startswith(("*.", "*/", "**/")) else word.lstrip("*").removeprefix("~~")
