"""Small trees for the tests of `check`: making them, changing them, and listing the findings."""

import shutil

from harness import git

from selfmod.check import run
from selfmod.check.overlay import Overlay, OverlayFile
from selfmod.check.tree import Tree
from selfmod.paths import seeds_folder

RULES = {"dangling-reference", "stale-reference", "unreachable", "front-matter", "unreadable"}


def plant(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def workspace(root, files=()):
    shutil.copytree(seeds_folder() / "workspace", root, dirs_exist_ok=True)
    return plant(root, dict(files))


def commit(root, *options):
    if not (root / ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "-A")
    git(
        root,
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.com",
        "commit",
        "-qm",
        "step",
        *options,
    )


def overlay_of(texts):
    """An overlay that writes these texts. None removes a file."""
    return Overlay(
        {
            path: None if text is None else OverlayFile(path, text.encode())
            for path, text in texts.items()
        }
    )


def apply(root, repair):
    """Makes a repair on disk, with no proposal."""
    for source, target in repair.moves.items():
        assert not (root / target).exists()
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        (root / source).rename(root / target)
        for folder in (root / source).parents:
            if any(folder.iterdir()):
                break
            folder.rmdir()
    plant(root, repair.contents)
    return repair


def check(root, layout=False):
    return run.findings(Tree(root, layout=layout))


def brief(findings):
    return [f"{f.path}:{f.line} {f.severity} {f.rule}" for f in findings if f.rule in RULES]


def found(root):
    """What the rules on references and readability find, in brief."""
    return brief(check(root))
