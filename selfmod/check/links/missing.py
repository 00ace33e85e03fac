"""How much it matters that a reference names no file. docs/check.md gives the same order."""

import os
import re
from enum import Enum, auto

from selfmod.check.links import ownership, renames
from selfmod.check.links.resolve import is_ignored, is_left_out, readings, shortened
from selfmod.check.links.roles import DATE, ENTRY_NAMES, Role, is_archived, is_sample, role_of, tops
from selfmod.check.links.wording import Wording
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import SCRIPTS, SUFFIXES, Reference, suffix_of
from selfmod.check.paths import is_data
from selfmod.check.tree import Tree, is_markdown

_PLACEHOLDER = re.compile(
    r"(?<![A-Za-z])(?:MM|DD|XX+|xxx+|NN+|[NX](?=[./])|DATE|NAME|SLUG|ID|TOPIC|TODAY)(?![A-Za-z])"
    r"|(?i:(?<![a-z])(?:foo|bar(?![-_])|baz|your|my(?=[-_])|some(?=[-_]))(?![a-z]))"
    r"|(?:^|/)(?:file(?:name)?\d?|name|path|example|script|[a-z]+[-_]name)(?:\.\w+)?(?:/|$)"
    r"|(?:^|/)(?:x|y|xyz|abc)\.\w+$"
)
_RUN_TIME = re.compile(
    r"(?:^|/)\.?(?:te?mp|out|outputs?|dist|build|cache|logs?|state|backups?|archive|venv|git"
    r"|node_modules|selfmod)/|\.(?:jsonl|log|db|sqlite|lock|env)$|\.local\.|state\.json$"
    r"|(?:^|/)memory/(?!.*\.(?:md|py|sh|js)$)"
)
_COMMON_NAME = re.compile(
    r"(?:readme|agents|claude|gemini|skill|changelog|contributing|plans?|todo|tasks?|notes|prd|spec"
    r"|design|summary|report|index|content|context|input|output|draft)\.md"
    r"|(?:src|lib|tests?|scripts|data|config|assets|references|templates|examples|public|app)/"
    r"|(?:package(?:-lock)?|tsconfig|config|settings|requirements|pyproject|setup|main|index)\.\w+",
    re.IGNORECASE,
)
# Products, as in React/Vue.js, and a name run into words of a language that has no spaces.
_NO_FILE_NAME = re.compile(r"(?:[A-Z]\w*/)*[A-Z]\w*\.js$|[\u3040-\u9fff]+[A-Za-z]")
_STAND_INS = "", ".example", ".sample", ".template"


class Seriousness(Enum):
    """The verdict on a reference that names no file."""

    ERROR = auto()
    WARNING = auto()
    HARMLESS = auto()
    EXPECTED = auto()  # the text allows for its absence, which holds for its other mentions there
    MADE = auto()  # the text says to make it, which holds for mentions in other files too


def verdict_on(tree: Tree, document: Document, reference: Reference) -> Seriousness:
    """Judges a literal reference that does not resolve."""
    source = document.path
    is_import = reference.kind == "import" and os.path.basename(source) in ENTRY_NAMES
    is_link = (reference.kind == "link" and not reference.wiki) or is_import
    if document.is_in_sample(reference.start):
        return Seriousness.HARMLESS
    paths = [reading.path for reading in readings(source, reference)]
    if paths[0].partition("/")[0] == "..":
        is_broken = is_markdown(paths[0]) and not os.path.lexists(tree.root / paths[0])
        is_own = is_link and role_of(tree, source) is Role.INSTRUCTION and not is_sample(source)
        return Seriousness.WARNING if is_broken and is_own else Seriousness.HARMLESS
    judge = _on_link if is_link else _on_path
    verdict = judge(tree, document, reference, Wording(document, reference))
    if verdict not in (Seriousness.ERROR, Seriousness.WARNING):
        return verdict
    if is_link and is_ignored(tree, source) and source not in tree.disk.history.tracked:
        return verdict  # what git ignores is present in this copy
    places = ownership.anchored(tree, source, reference) or paths[:2]
    is_excused = any(_has_stand_in(tree, place) for place in places) or is_left_out(tree, places)
    return Seriousness.HARMLESS if is_excused else verdict


def _has_stand_in(tree: Tree, path: str) -> bool:
    """Whether there is a template for it, or a broken symbolic link, which `unreadable` reports."""
    folder, _, name = path.rpartition("/")
    return any(name + suffix in tree.entries(folder) for suffix in _STAND_INS)


def breaks_layout(tree: Tree, source: str, reference: Reference) -> bool:
    """Whether a path that is missing is a broken route of the layout, and so an error."""
    path = reference.path.removeprefix("./")
    if not tree.has_layout or reference.kind == "link":
        return False
    if path.startswith("operations/"):
        return True
    is_spec = role_of(tree, source) is Role.INSTRUCTION and not source.startswith("docs/")
    is_route = path.startswith("docs/") or path.endswith("/README.md")
    return is_spec and (is_route or bool(ownership.anchored(tree, source, reference)))


def _on_link(tree: Tree, document: Document, link: Reference, wording: Wording) -> Seriousness:
    source, path = document.path, link.path
    if wording.says("optional"):
        return Seriousness.EXPECTED
    if renames.fate(tree, source, link):
        return Seriousness.ERROR
    if _PLACEHOLDER.search(path):
        return Seriousness.HARMLESS
    if not is_markdown(path) or path.startswith("/"):  # a site's generator may resolve it
        ending = link._replace(written=link.written.strip("./"))
        page = ending._replace(written=f"{ending.written}.md")
        is_file = suffix_of(path) in SUFFIXES - {"html"} or path in ("LICENSE", "Makefile")
        is_plain = is_file and link.kind == "link" and not path.startswith("/")
        if not (is_plain or ownership.anchored(tree, source, link)) or is_sample(source):
            return Seriousness.HARMLESS
        is_from_url = is_file and path.startswith(("/", "../"))  # which is deeper than the file
        if shortened(tree, page) or (is_from_url and shortened(tree, ending)):
            return Seriousness.HARMLESS
    return Seriousness.WARNING if wording.is_example() or is_sample(source) else Seriousness.ERROR


def _on_path(tree: Tree, document: Document, path: Reference, wording: Wording) -> Seriousness:
    source = document.path
    if wording.says("optional"):
        return Seriousness.EXPECTED
    if wording.is_of_the_past() or document.text.endswith("](", 0, path.start):  # a link, quoted
        return Seriousness.HARMLESS
    is_made = _is_made(tree, path.path, wording)
    fate = renames.fate(tree, source, path)
    if renames.is_taken_by_change(tree, source, path):
        return Seriousness.WARNING if is_made and not (fate and fate.now) else Seriousness.ERROR
    is_own = _is_in_a_store(tree, path.path) or ownership.is_from_home(tree, document, path)
    is_short = not is_own and any(not is_archived(real) for real in shortened(tree, path))
    if is_short and not (fate and is_markdown(path.path) and not path.wiki):
        return Seriousness.HARMLESS
    if wording.is_example():
        return Seriousness.HARMLESS
    has_moved = bool(fate and fate.now and not is_archived(fate.now))
    if not has_moved:
        if is_made:
            return Seriousness.MADE
        if _is_left_by_a_run(tree, path.path, was_tracked=bool(fate)):
            return Seriousness.HARMLESS
    if not is_own and _is_foreign(tree, document, path, wording):
        return Seriousness.WARNING if fate and _has_folder(path) else Seriousness.HARMLESS
    if fate and (_has_folder(path) or is_own or _was_beside(source, path, fate)):
        # MEMORY.md tells of files that were tidied away.
        is_told_of = source == "MEMORY.md" and not (is_own or has_moved)
        if (is_short or is_told_of) and not (_has_folder(path) or wording.says("used")):
            return Seriousness.HARMLESS
        is_sure = role_of(tree, source) is Role.INSTRUCTION or is_markdown(path.path)
        return (
            Seriousness.ERROR if is_sure and _is_in_prose(document, path) else Seriousness.WARNING
        )
    is_reported = not is_short and _is_likely_dead(tree, document, path, wording, is_own)
    return Seriousness.WARNING if is_reported else Seriousness.HARMLESS


def _is_likely_dead(
    tree: Tree, document: Document, path: Reference, wording: Wording, is_own: bool
) -> bool:
    """Whether a path of which git knows nothing, and that nothing excuses, is worth a warning."""
    if _PLACEHOLDER.search(path.path) or not _names_a_file(document, path):
        return False
    if path.wiki:
        return tree.has_layout
    if role_of(tree, document.path) is Role.INSTRUCTION:
        return is_own or _is_meant(tree, document, path, wording)
    return _is_in_prose(document, path) and _is_vouched_for(tree, document.path, path)


def _is_in_prose(document: Document, reference: Reference) -> bool:
    return not document.visible[reference.start].isspace()


def _has_folder(reference: Reference) -> bool:
    return "/" in reference.path.strip("./")


def _is_authored(path: str) -> bool:
    """Whether it is of a kind that people write, as against data that runs leave."""
    return is_markdown(path) or suffix_of(path) in SCRIPTS


def _is_in_a_store(tree: Tree, path: str) -> bool:
    return tree.has_layout and path.startswith(("operations/", "docs/"))


def _names_a_file(document: Document, reference: Reference) -> bool:
    """Whether its form is enough. Code is full of sample data, and `a/b` may be anything."""
    path = reference.path
    if not _is_in_prose(document, reference):
        is_caption = document.text.endswith(("\n// ", "\n# "), 0, reference.start)
        return _is_authored(path) and not is_caption
    return reference.wiki or path.endswith("/") or suffix_of(path) in SUFFIXES


def _is_made(tree: Tree, path: str, wording: Wording) -> bool:
    """Whether the text says to make it. No result goes into a script, a README or a spec."""
    is_spec = tree.has_layout and path.startswith("operations/")
    is_program = is_spec or suffix_of(path) in SCRIPTS or path.endswith(("README.md", *ENTRY_NAMES))
    is_result = not is_program and wording.says("written") and not wording.says("used")
    return is_result or wording.says("created")


def _is_left_by_a_run(tree: Tree, path: str, was_tracked: bool) -> bool:
    """Whether its place, its date or a script that names it shows it to be a run's output."""
    if _is_in_a_store(tree, path) and is_markdown(path):
        return False
    if DATE.search(path) and not tree.has_layout:
        return True
    if _is_authored(path):
        is_record = path.startswith("memory/") and not tree.is_dir("memory")
        is_record |= path == "MEMORY.md" and not tree.has_layout  # until there is a first fact
        return not was_tracked and (is_record or bool(_RUN_TIME.search(path)))
    name = os.path.basename(path.rstrip("/")).encode(errors="surrogateescape")
    return bool(_RUN_TIME.search(path)) or (not path.endswith("/") and name in tree.derived(_code))


def _code(tree: Tree) -> bytes:
    scripts = (path for path in tree.files if suffix_of(path) in SCRIPTS)
    return b"\n".join(tree.content(path) or b"" for path in scripts)


def _is_foreign(tree: Tree, document: Document, path: Reference, wording: Wording) -> bool:
    """Whether it may be of another project, as paths in skills and workspaces often are."""
    if path.path.endswith("/SKILL.md") and not is_sample(document.path):
        return False
    if document.text.endswith("workspace/", 0, path.start):  # and this tree is no workspace
        return True
    if path.path.startswith(".") and f"~/{path.path}" in document.text:
        return True
    if is_sample(document.path) or wording.says("foreign"):
        return True
    return tree.is_workspace and ownership.follows_another_folder(document, path)


def _was_beside(source: str, name: Reference, fate: renames.Rename) -> bool:
    is_plain = name.kind != "bare" or is_markdown(name.path)
    is_sibling = os.path.dirname(fate.was) == os.path.dirname(source)
    return is_plain and is_sibling and not _COMMON_NAME.fullmatch(name.path.removeprefix("./"))


def _is_meant(tree: Tree, document: Document, reference: Reference, wording: Wording) -> bool:
    """Whether a path in an instruction seems meant for this tree."""
    source, path, name = document.path, reference.path, reference.path.removeprefix("./")
    if ownership.is_in_a_usual_folder(tree, source, reference):
        return True
    if ownership.anchored(tree, source, reference):
        return True
    if not _is_authored(path) or _COMMON_NAME.fullmatch(name):
        return False
    is_package = path.endswith(".js") and document.text.endswith("@", 0, reference.start)
    if is_package or (reference.kind == "bare" and _NO_FILE_NAME.match(path)):
        return False
    is_loaded = source in tops(tree) or source.endswith(("/AGENTS.md", "/CLAUDE.md"))
    is_central = is_loaded or (tree.has_layout and not is_data(source))
    is_page = is_markdown(path) and (_has_folder(reference) or reference.kind == "code")
    is_own_code = _has_folder(reference) and not tree.is_workspace  # a workspace tells of others'
    if is_central and (is_page or is_own_code):
        return name[0].isalpha() or name[0] == "."
    is_distinctive = is_markdown(path) or (tree.is_workspace and any(c in name for c in "_-/"))
    is_needed = is_distinctive and wording.says("used")
    return is_needed and (is_central or ownership.support(tree, source, reference) > 0)


def _is_vouched_for(tree: Tree, source: str, reference: Reference) -> bool:
    """Whether a path in a page that no agent follows has files like it, in the tree and the text.

    Such pages are often plans for another project, with folders of the same names.
    """
    places = ownership.anchored(tree, source, reference)
    has_its_like = any(ownership.has_its_like(tree, place) for place in places)
    is_file = not reference.path.endswith("/")  # git keeps no empty folder
    return is_file and has_its_like and ownership.support(tree, source, reference) >= 0
