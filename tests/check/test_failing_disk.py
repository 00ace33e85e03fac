import errno
import os

from planting import found, plant


def test_a_folder_that_fails_to_list_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    plant(tmp_path, {"README.md": "Words.\n", "docs/a.md": "More.\n"})
    scandir = os.scandir

    def failing(path):
        if str(path).endswith("/docs"):
            raise OSError(errno.EIO, "Input/output error")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    assert any("unreadable" in finding for finding in found(tmp_path))
