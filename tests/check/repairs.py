"""Small trees, and repairs made to them without a proposal."""

import shutil

from selfmod.paths import seeds_folder


def plant(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def workspace(root, files=()):
    shutil.copytree(seeds_folder() / "workspace", root, dirs_exist_ok=True)
    return plant(root, dict(files))


def make(root, repair):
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
