"""The overlay, alone and under its two readers: a tree and a draft."""

from planting import plant

from selfmod.check.overlay import EntryKind, Overlay, OverlayFile
from selfmod.check.tree import Tree
from selfmod.folder.draft import FolderDraft
from selfmod.turn.changes import Action

FILE, FOLDER = EntryKind.FILE, EntryKind.FOLDER


def drafted(root, *actions):
    draft = FolderDraft(plant(root, {"a.md": "a", "b.md": "b", "old/c.md": "c"}))
    for verb, *arguments in actions:
        draft.do(Action(verb, tuple(arguments)))
    return draft


def test_a_file_keeps_its_origin_through_moves_and_writes():
    overlay = Overlay()
    overlay.move("a", "b")
    overlay.write("b", b"new")
    overlay.move("b", "c/d")
    overlay.write("a", b"other")
    assert dict(overlay) == {
        "a": OverlayFile("", b"other"),
        "b": None,
        "c/d": OverlayFile("a", b"new"),
    }
    assert (overlay.gone(), overlay.moves()) == ({"b"}, {"a": "c/d"})
    assert overlay.contents() == {"a": b"other", "c/d": b"new"}
    assert overlay.file("untouched") == OverlayFile("untouched")


def test_a_listing_gains_and_loses_names_at_every_depth():
    overlay = Overlay()
    overlay.remove("gone")
    overlay.remove("was a file")
    overlay.write("was a file/x/y", b"")
    overlay.write("brief/z", b"")
    overlay.remove("brief/z")
    on_disk = {"gone": FILE, "was a file": FILE, "kept": EntryKind.LINK}
    assert overlay.entries("", on_disk) == {"was a file": FOLDER, "kept": EntryKind.LINK}
    assert overlay.entries("was a file", {}) == {"x": FOLDER}
    assert overlay.has_files_in("was a file") and not overlay.has_files_in("brief")


def test_a_copy_goes_its_own_way():
    overlay = Overlay({"d/a": OverlayFile("", b"")})
    Overlay(overlay).write("d/b", b"")
    assert overlay.entries("d", {}) == {"a": FILE}


def test_a_tree_and_a_draft_agree_on_a_swap(tmp_path):
    swap = ("move", "a.md", "x.md"), ("move", "b.md", "a.md"), ("move", "x.md", "b.md")
    draft = drafted(tmp_path, *swap, ("append", "a.md", "!"))
    tree = Tree(tmp_path, draft.net_overlay())
    assert [tree.read(path) for path in tree.files] == [b"b\n!\n", b"a", b"c"]
    assert all(draft.content(path) == tree.read(path) for path in tree.files)
    assert (tree.gone, tree.moves) == (set(), {"a.md": "b.md", "b.md": "a.md"})


def test_an_emptied_folder_leaves_a_tree_and_stays_in_a_draft(tmp_path):
    draft = drafted(tmp_path, ("move", "old/c.md", "new/deep/c.md"))
    assert sorted(Tree(tmp_path, draft.net_overlay()).entries("")) == ["a.md", "b.md", "new"]
    assert draft.names_in(".") == ["a.md", "b.md", "new/", "old/"]
    assert (draft.names_in("old"), draft.names_in("new")) == ([], ["deep/"])


def test_actions_that_cancel_each_other_are_not_checked(tmp_path):
    there_and_back = ("move", "a.md", "x.md"), ("move", "x.md", "a.md")
    draft = drafted(tmp_path, *there_and_back, ("write", "n.md", "n"), ("remove", "n.md"))
    assert draft.files and not draft.net_overlay()


def test_a_link_leads_to_the_new_content(tmp_path):
    draft = drafted(tmp_path, ("write", "a.md", "new"), ("remove", "b.md"))
    (tmp_path / "to-a.md").symlink_to("a.md")
    (tmp_path / "to-b.md").symlink_to("b.md")
    tree = Tree(tmp_path, draft.net_overlay())
    assert (tree.content("to-a.md"), tree.exists("to-b.md")) == (b"new", False)
