"""Which embedding model is used, where it is kept, and when to try to download it."""

import os
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

REPO = "ibm-granite/granite-embedding-97m-multilingual-r2"
REVISION = "d0638e6c9b1f30388df3fd3187951b547c422883"
DIMENSIONS = 384
DAMAGED = (OSError, RuntimeError, ValueError)  # what loading a damaged copy raises
_DOWNLOAD = "220 MB"
_EXTRA = ("ctranslate2", "huggingface_hub", "ml_dtypes", "numpy", "safetensors", "tiktoken")
_SECONDS_BETWEEN_TRIES = 3_600


def is_wanted() -> bool:
    """Whether the `recall` extra is installed, and the user has not chosen words alone."""
    return os.environ.get("SELFMOD_RECALL") != "words" and all(map(find_spec, _EXTRA))


def folder() -> Path:
    """Where the converted model is kept. The folder exists only once it is whole."""
    from selfmod.models.embedded.weights import models_folder

    return models_folder() / f"{REPO.replace('/', '--')}-{REVISION[:7]}-1"


def is_present() -> bool:
    return os.path.isdir(folder())


def discard() -> None:
    """Remove a copy that does not load, so that it is fetched again."""
    shutil.rmtree(folder(), ignore_errors=True)


def download_notice() -> str:
    """What to tell the user before a download, or "" if none is to be tried now."""
    if _is_offline() or not is_wanted() or is_present():
        return ""
    try:
        folder().parent.mkdir(parents=True, exist_ok=True)
        with open(_last_try(), "a") as file:
            last = os.fstat(file.fileno())
    except OSError:
        return ""
    if last.st_size and 0 <= time.time() - last.st_mtime < _SECONDS_BETWEEN_TRIES:
        return ""
    return (
        f"To search by meaning, selfmod is downloading {REPO} ({_DOWNLOAD}) from "
        "Hugging Face, once, in the background. None of your data is sent. Until then it searches "
        "by words, and with SELFMOD_RECALL=words it always does."
    )


def note_try(result: str) -> None:
    """Record how the download stands, as a sentence. The next try is an hour from now."""
    with suppress(OSError):
        _last_try().write_text(result, encoding="utf-8", errors="replace")


def why_absent() -> str:
    """A sentence on why there is no search by meaning, or "" if the user chose that."""
    if os.environ.get("SELFMOD_RECALL") == "words":
        return ""
    if not is_wanted():
        return "Search by meaning needs selfmod's `recall` extra."
    if _is_offline():
        return "The model for search by meaning is not downloaded while HF_HUB_OFFLINE is set."
    with suppress(OSError):
        if result := _last_try().read_text(encoding="utf-8", errors="replace"):
            return result
    return "The model for search by meaning is downloaded once a program is large."


def _is_offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def _last_try() -> Path:
    return folder().with_suffix(".status")
