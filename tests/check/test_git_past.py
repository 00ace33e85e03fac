import shutil

import pytest
from harness import git
from planting import check, commit, found, plant

from selfmod.errors import SetupError

FILES = {
    "AGENTS.md": "See `docs/a.md`.\n",
    "docs/a.md": "Some words.\n",
    "docs/other.md": "More.\n",
}
STALE = ["AGENTS.md:1 error stale-reference"]


@pytest.fixture
def root(tmp_path):
    commit(plant(tmp_path / "tree", FILES))
    return tmp_path / "tree"


def cause(root):
    (finding,) = check(root)
    assert (finding.rule, finding.severity) == ("stale-reference", "error")
    return finding.cause


def test_a_move_is_followed_whether_unstaged_staged_or_committed(root):
    (root / "docs/a.md").rename(root / "docs/b.md")
    assert "moved to `docs/b.md`" in cause(root)
    git(root, "add", "-A")
    assert "moved to `docs/b.md`" in cause(root)
    commit(root)
    git(root, "mv", "docs/b.md", "c é.md")
    commit(root)
    assert "moved to `c é.md`" in cause(root)


def test_a_deletion_is_an_error_unless_the_text_allows_for_it(root):
    (root / "docs/a.md").unlink()
    assert "was deleted" in cause(root)
    plant(root, {"AGENTS.md": "Read `docs/a.md` if it exists."})
    assert found(root) == []


def test_a_subfolder_is_checked_under_a_hooks_variables(tmp_path, monkeypatch):
    plant(tmp_path / "inner", FILES | {"AGENTS.md": "See `docs/`."})
    commit(tmp_path)
    git(tmp_path, "mv", "inner/docs", "inner/guides")
    commit(tmp_path)
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert "moved to `guides`" in cause(tmp_path / "inner")


def test_git_is_needed_only_in_a_repository(root, monkeypatch):
    (root / "docs/a.md").unlink()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SetupError, match="Install git"):
        found(root)
    shutil.rmtree(root / ".git")
    assert found(root) == ["AGENTS.md:1 warning dangling-reference"]


def test_a_repository_with_no_commits_is_no_failure(tmp_path):
    git(plant(tmp_path, {"AGENTS.md": FILES["AGENTS.md"], "docs/b.md": "Words."}), "init")
    assert "AGENTS.md:1 warning dangling-reference" in found(tmp_path)


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_is_no_failure(root, tmp_path, left_out):
    git(root, "mv", "docs/a.md", "docs/b.md")
    commit(plant(root, {"docs/b.md": "Some words.\nMore.\n"}))
    git(root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", f"--filter={left_out}", root.as_uri(), "partial")
    assert found(tmp_path / "partial")[0].startswith("AGENTS.md:1")


def test_a_shallow_clone_knows_less_and_a_sparse_one_lacks_nothing(root, tmp_path):
    git(tmp_path, "clone", "-q", "--sparse", str(root), "sparse")
    assert found(tmp_path / "sparse") == []
    git(root, "rm", "-q", "docs/a.md")
    commit(root)
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "shallow")
    assert found(tmp_path / "shallow") == ["AGENTS.md:1 warning dangling-reference"]


def test_the_repositorys_settings_run_nothing(root, tmp_path):
    git(root, "mv", "docs/a.md", "docs/b.md")
    plant(root, {".gitattributes": "* diff=x filter=x\n"})
    commit(root)
    program = plant(tmp_path, {"program": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "program"
    program.chmod(0o755)
    settings = {
        "core": "fsmonitor pager",
        "diff": "external",
        'diff "x"': "textconv command",
        'filter "x"': "clean",
        "gpg": "program",
    }
    with (root / ".git/config").open("a") as config:
        config.writelines(
            f"[{section}]\n{key} = {program}\n"
            for section, keys in settings.items()
            for key in keys.split()
        )
        config.write("[log]\nshowSignature = true\nfollow = true\n[color]\nui = always\n")
    (root / "docs/other.md").write_text("Changed.")
    assert found(root) == STALE
    assert not (tmp_path / "ran").exists()
