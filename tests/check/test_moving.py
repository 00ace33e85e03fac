import pytest
from planting import apply, plant

from selfmod.check.fixes.move import moving
from selfmod.errors import SetupError

FILES = {"docs/a.md": "# Top\n", "docs/b.md": "b\n", "other/a.md": "x\n", "docs/a.md.bak": "x\n"}


def after(root, text, source="docs/a.md", target="ref/c.md", at="ops/x.md", files=FILES):
    plant(root, {**files, at: text})
    repair = apply(root, moving(root, source, target))
    return (root / repair.moves.get(at, at)).read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Read `docs/a.md`.", "Read `ref/c.md`."),
        ("Read docs/a.md, then **docs/a.md**.", "Read ref/c.md, then **ref/c.md**."),
        ('[A](../docs/a.md#top "Title")', '[A](../ref/c.md#top "Title")'),
        ("[A](/docs/a.md) [B](docs/a.md)", "[A](/ref/c.md) [B](ref/c.md)"),
        ('[A][a]\n\n[a]: ../docs/a.md "T"', '[A][a]\n\n[a]: ../ref/c.md "T"'),
        ("[a.md](../docs/a.md) [`docs/a.md`](../docs/a.md)", "[c.md](../ref/c.md) [`ref/c.md`](../ref/c.md)"),
        ("@../docs/a.md", "@../ref/c.md"),
        ("[[docs/a|A]]", "[[ref/c|A]]"),
        ('<a href="../docs/a.md">', '<a href="../ref/c.md">'),
        ("`cat ./docs/a.md` and `docs/a.md:12`", "`cat ./ref/c.md` and `ref/c.md:12`"),
        ('```\nread("docs/a.md")\n```\n<!-- docs/a.md -->', '```\nread("ref/c.md")\n```\n<!-- ref/c.md -->'),
        ("---\nmodifies: [docs/a.md, docs/b.md]\n---\n", "---\nmodifies: [ref/c.md, docs/b.md]\n---\n"),
    ],
)  # fmt: skip
def test_each_style_is_kept(tmp_path, old, new):
    assert after(tmp_path, old) == new


def test_lookalikes_stay(tmp_path):
    text = (
        "`other/a.md` `docs/a.md.bak` docs/a.mdx mydocs/a.md `x/docs/a.md` `a.md` `docs/*.md`\n"
        "https://example.com/docs/a.md [docs/a.md](https://example.com/docs/a.md)\n"
        "```\nvendor\n└── docs/a.md\n```\n"
    )
    assert after(tmp_path, text) == text


def test_spaces_there_and_back(tmp_path):
    old = "[A](../docs/a.md#top) [B](<../docs/a.md>) `docs/a.md` docs/a.md. `cat docs/a.md`"
    new = '[A](../docs/my%20a.md#top) [B](<../docs/my a.md>) `docs/my a.md` `docs/my a.md`. `cat "docs/my a.md"`'
    assert after(tmp_path, old, target="docs/my a.md") == new
    back = after(tmp_path, "[A](../docs/my%20a.md) `docs/my a.md` docs/my a.md.", "docs/my a.md", files={})  # fmt: skip
    assert back == "[A](../ref/c.md) `ref/c.md` ref/c.md."


def test_a_moved_file_keeps_its_own_targets(tmp_path):
    (tmp_path / "outside.md").touch()
    old = "[b](b.md) `../other/a.md` `docs/b.md` [me](x.md#a) [up](../../outside.md) [no](no.md) `../other/{day}.md`"
    new = "[b](../../docs/b.md) `../../other/a.md` `docs/b.md` [me](y.md#a) [up](../../../outside.md) [no](no.md) `../../other/{day}.md`"
    assert after(tmp_path / "w", old, "docs/x.md", "p/q/y.md", at="docs/x.md") == new


def test_a_file_moved_from_the_root_keeps_paths_from_the_root(tmp_path):
    moved = after(tmp_path, "[b](docs/b.md) `docs/b.md` @docs/b.md", "x.md", "other", at="x.md")
    assert moved == "[b](../docs/b.md) `docs/b.md` @../docs/b.md"


def test_a_file_does_not_capture_references_to_its_namesake(tmp_path):
    files = {**FILES, "b.md": "root"}
    assert after(tmp_path, "`b.md`", "docs/b.md", "ops", files=files) == "`../b.md`"


def test_a_folder_takes_patterns_and_future_files_along(tmp_path):
    old = "---\nmodifies:\n  - docs\n---\nThe docs: `docs/`, `docs/*.md`, `docs/{today}/x.md`, [d](../docs), docs/tests."
    new = "---\nmodifies:\n  - ref\n---\nThe docs: `ref/`, `ref/*.md`, `ref/{today}/x.md`, [d](../ref), docs/tests."
    assert after(tmp_path, old, "docs", "ref") == new
    assert moving(tmp_path, "ref/", "other").moves["ref/b.md"] == "other/ref/b.md"


def test_cron_files_and_scenarios_are_mended_and_code_is_named(tmp_path):
    texts = {
        "operations/crontab": "0 7 * * * docs/a.md\n",
        "cron/jobs.json": '{"message": "Read\\ndocs/a.md and \\"ROOT/docs/a.md\\""}'.replace("ROOT", str(tmp_path)),
        ".selfmod-baseline.json": '{"findings": [{"path": "docs/a.md"}]}',
        "scenarios.toml": 'spec = "docs/a.md"\nexpect = \'"x" in read("docs/a.md")\'\n',
    }  # fmt: skip
    plant(tmp_path, {**FILES, **texts, "run.sh": "cat docs/a.md\n"})
    (tmp_path / "link.md").symlink_to("docs/a.md")
    repair = moving(tmp_path, "docs/a.md", "ref/c.md")
    assert repair.contents == {p: t.replace("docs/a", "ref/c").encode() for p, t in texts.items()}
    assert "link.md will break" in repair.notes[0]
    assert "run.sh" in repair.notes[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_form_of_a_file_is_kept(tmp_path, encoding):
    text = "Le café est fermé à côté.\r\nLisez `docs/a.md` déjà\nfin"
    plant(tmp_path, {**FILES, "x.md": text.encode(encoding)})
    expected = text.replace("docs/a", "ref/c").encode(encoding)
    assert moving(tmp_path, "docs/a.md", "ref/c.md").contents == {"x.md": expected}


@pytest.mark.parametrize(
    ("source", "target", "said"),
    [
        ("no.md", "x.md", "There is no no.md"),
        ("docs/a.md", "docs/b.md", "already exists"),
        ("docs/a.md", "other", "other/a.md already exists"),
        ("docs/a.md", "docs", "already there"),
        ("docs/a.md", "../a.md", "outside"),
        ("docs/a.md", "out/a.md", "outside"),
        ("/etc/passwd", "x", "outside"),
        ("docs/a.md", ".git/a.md", "out of .git"),
        ("docs", "docs/inner", "into itself"),
        (".", "x", "the folder itself"),
        ("docs/a.md", "docs/b.md/a.md", "is a file"),
    ],
)
def test_refusals(tmp_path, source, target, said):
    root = plant(tmp_path / "w", FILES)
    (root / "out").symlink_to(tmp_path)
    with pytest.raises(SetupError, match=said):
        moving(root, source, target)


def test_a_settings_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "a.md").write_text("# A\n")
    (tmp_path / "jobs.json").write_bytes(b'{"spec": "a.md"}' + b" " * 200 + bytes(1))
    assert "jobs.json cannot be read" in " ".join(moving(tmp_path, "a.md", "b.md").notes)
