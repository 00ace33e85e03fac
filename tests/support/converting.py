"""Attaching a photo or a document for one of a few kinds of model."""

import io
from dataclasses import replace

from selfmod.models.attachments import read_converted, require_can_see
from selfmod.models.conversion.run import convertible_format
from selfmod.models.interface import model_info

TEXT_ONLY = model_info("plain", "example.com", stays_local=False, window=32_000)
SIGHTED = replace(TEXT_ONLY, name="sighted", sees=("text", "image"))
CLAUDE = replace(SIGHTED, name="claude", sees=("text", "image", "PDF")).with_window(200_000)


def attached(folder, content, model=SIGHTED, others=()):
    (path := folder / "file").write_bytes(content)
    file = read_converted(path, convertible_format(path), model, model.prompt_room, others)
    require_can_see(model, [*others, file])
    assert path.read_bytes() == content
    return file


def pictures(file):
    from PIL import Image

    return [Image.open(io.BytesIO(part.content)) for part in file.media]


def uninstall(folder, monkeypatch, *modules):
    """Make these modules missing for the converting process, which gets this one's path."""
    (folder := folder / "missing").mkdir()
    for module in modules:
        (folder / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    monkeypatch.syspath_prepend(folder)
