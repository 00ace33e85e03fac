"""Remembering the model that a person chose: the only time that selfmod writes the config file."""

import errno
import json
import os
from urllib.parse import urlsplit

from selfmod.config import FORMAT, read_config
from selfmod.errors import SetupError
from selfmod.models.choose import is_embedded
from selfmod.paths import config_file
from selfmod.storage import make_folder, replace_file


def remember_model(name: str, base_url: str | None) -> None:
    """Set `model` and `base_url`, and keep all else in the file. Raises SetupError or OSError.

    An old `base_url` that would redirect the model is kept only as a comment.
    """
    import tomlkit

    if base_url and "@" in urlsplit(base_url).netloc:
        raise SetupError("Its URL holds a password, which selfmod never stores.")
    old_url = read_config().base_url
    file = config_file().resolve()  # a link stays a link
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(file))
    text = file.read_text(encoding="utf-8-sig") if file.exists() else f"format = {FORMAT}\n"
    newline = "\r\n" if file.exists() and b"\r\n" in file.read_bytes() else "\n"
    settings = tomlkit.parse(text)
    settings["model"] = model = tomlkit.string(name)
    if old_url and old_url != base_url and not is_embedded(name):
        remark = tomlkit.item(settings["base_url"]).trivia.comment
        model.comment(f"base_url was {json.dumps(old_url)} {remark}".strip())
        del settings["base_url"]
    if base_url and base_url != old_url:
        settings["base_url"] = url = tomlkit.string(base_url)
        url.comment("your memory is sent here; change or delete this along with `model`")
    make_folder(file.parent)
    replace_file(file, settings.as_string().replace("\n", newline).encode())
