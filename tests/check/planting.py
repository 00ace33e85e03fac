"""Small trees, and what the rules on references find in them."""

from harness import git

from selfmod.check import run

RULES = {"dangling-reference", "stale-reference", "unreachable", "front-matter", "unreadable"}


def plant(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def commit(root):
    if not (root / ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "step")


def brief(findings):
    return [f"{f.path}:{f.line} {f.severity} {f.rule}" for f in findings if f.rule in RULES]


def found(root):
    return brief(run.check(root))
