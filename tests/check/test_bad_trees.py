import codecs
import errno
import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import FULL
from planting import found, plant

from selfmod.check.markdown.document import Document
from selfmod.check.tree import MAX_BYTES

TEXT = "---\nname: a\n---\n# Café\n\nVoilà the [menu](#café), and the [rest](lost.md).\n"
FORMS = [
    TEXT.encode("utf-8-sig"), TEXT.encode("utf-16"), codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), TEXT.encode("utf-16-le"),
    TEXT.encode("utf-32"), TEXT.encode("cp1252"), TEXT.replace("\n", "\r\n").encode(), TEXT.replace("\n", "\r").encode(),
    TEXT.replace("\n", "\r\n", 2).encode(),
]  # fmt: skip
NOBODY = 65534
LONG_LINE = 300_000 if FULL else 150_000
# Most such lines take a tenth of a second. A pattern that rescans one takes most of a minute.
CPU_SECONDS = 20
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_every_encoding_gives_the_same_result_and_is_kept(tmp_path):
    for content in FORMS:
        assert found(plant(tmp_path, {"AGENTS.md": content})) == [
            "AGENTS.md:6 error dangling-reference"
        ], content
        assert Document.of("a.md", content).encoded(TEXT) == content


def test_what_cannot_be_read_is_a_finding(tmp_path):
    plant(tmp_path, {"outside.md": "[a](lost.md)"})
    root = plant(
        tmp_path / "tree",
        {
            "binary.md": bytes(range(256)) * 9,
            "huge.md": b"a" * (MAX_BYTES + 1),
            "AGENTS.md": "[a](pipe.md#a) [b](d/up/d/up/AGENTS.md)",
        },
    )
    (root / "d").mkdir()
    os.mkfifo(root / "pipe.md")
    links = {
        "one.md": "two.md",
        "two.md": "one.md",
        "d/up": "..",
        "nowhere.md": "lost",
        "out.md": "../outside.md",
    }
    for name, target in (links | {"CLAUDE.md": "AGENTS.md"}).items():
        (root / name).symlink_to(target)
    assert found(root) == [
        f"{path}:1 warning unreadable"
        for path in sorted([*links, "binary.md", "huge.md", "pipe.md"])
    ]


@contextmanager
def without_roots_rights():
    """Root reads everything, whatever the permissions."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_lack_of_permission_is_a_finding():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # others may not enter tmp_path
        root = plant(Path(folder), {"a.md": "", "d/e/b.md": ""})
        root.chmod(0o755)
        assert found(root) == []
        (root / "a.md").chmod(0)
        (root / "d").chmod(0)
        with without_roots_rights():
            assert found(root) == ["a.md:1 warning unreadable", "d:1 warning unreadable"]


def test_a_folder_that_fails_to_list_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    plant(tmp_path, {"README.md": "Words.\n", "docs/a.md": "More.\n"})
    scandir = os.scandir

    def failing(path):
        if str(path).endswith("/docs"):
            raise OSError(errno.EIO, "Input/output error")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    assert found(tmp_path) == ["docs:1 warning unreadable"]


def test_broken_front_matter_is_a_finding(tmp_path):
    heads = [
        "a: b: c\n",
        "a: [\n",
        "a: 2026-13-45\n",
        "a: &a [*a]\n",
        LAUGHS,
        f"a: {'[' * 20_000}\n",
        "a: !!python/name:os.system\n",
        "- a\n",
    ]
    files = {f"{number}.md": f"---\n{head}---\n" for number, head in enumerate(heads)} | {
        "8.md": "---\nname: a\n\nText.\n"
    }
    plant(tmp_path, files | {"rule.md": "---\n\nText.\n\n---\n", "empty.md": "---\n---\n"})
    assert [(line.partition(":")[0], line.split()[-1]) for line in found(tmp_path)] == [
        (name, "front-matter") for name in files
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_and_circles(tmp_path):
    odd = os.fsdecode(b"caf\xe9.md")
    plant(
        tmp_path,
        {
            "AGENTS.md": "[a](caf%E9.md) [b](a%00.md)",
            odd: "[a](<b c.md>)",
            "b c.md": "[a](AGENTS.md) [b](lost.md)",
        },
    )
    assert found(tmp_path) == [
        "AGENTS.md:1 error dangling-reference",
        "b c.md:1 error dangling-reference",
    ]


@pytest.mark.parametrize(
    "piece",
    [
        *"`[](<#/.* \n-a",
        "](",
        "[[",
        "a/",
        "` ``",
        "<!--",
        "<a ",
        "```a",
        "[a](",
        "a.b ",
        "{#",
        "<h1>",
        "if a/ ",
        "\n```\n",
        "\n> ",
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_very_long_line_does_not_hang(tmp_path, piece):
    text = f"[a](#b)\n# {piece * (LONG_LINE // len(piece))}"
    plant(tmp_path, {"AGENTS.md": text, "SOUL.md": text, "operations/README.md": text})
    limit = resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS)
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, fork, resource.setrlimit, limit) as child:
        findings = child.submit(found, tmp_path).result()  # raises if the limit ends the child
    assert "SOUL.md:1 error dangling-reference" in findings
