"""Finding a model's GGUF file in the cache, and having it fetched when it is missing."""

import os
import re
from collections.abc import Generator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.embedded.child import Json, ModelProcess
from selfmod.models.interface import ModelError, Progress

# PART: Where models and saved prompts are kept: in the Hugging Face cache, under its assets.


def model_file(repo: str) -> Path:
    """It exists only once it is whole."""
    return _root() / "models" / f"{repo.replace('/', '--')}.gguf"


def prompts_folder() -> Path:
    return _root() / "prompts"


def _root() -> Path:
    # The same rules as huggingface_hub's, which is too slow to import at every start.
    variable = os.environ.get
    home = variable("HF_HOME") or f"{variable('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    assets = variable("HF_ASSETS_CACHE") or f"{home}/assets"
    return Path(os.path.expandvars(os.path.expanduser(assets))).absolute() / "selfmod"


# PART: Finding a model's GGUF file, and having it fetched when it is missing.

LOCAL_REPO = "HuggingFaceTB/SmolLM3-3B"
_EXTRA = ("xllamacpp", "huggingface_hub", "gguf", "numpy")


@dataclass(frozen=True)
class Weights:
    file: Path
    repo: str | None  # None for a file of the user's own

    @property
    def present(self) -> bool:
        return os.path.isfile(self.file)


def find_weights(name: str) -> Weights:
    if name.startswith("gguf:"):
        file = Path(os.path.expanduser(name.removeprefix("gguf:"))).absolute()
        if not os.path.isfile(file):
            raise SetupError(f"There is no file {file}; give `gguf:` the path of a GGUF model.")
        return Weights(file, None)
    repo = LOCAL_REPO if name == "local" else name.removeprefix("hf:")
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", repo, re.ASCII):
        raise SetupError(f"{name!r} names no repository; write it like hf:{LOCAL_REPO}.")
    return Weights(model_file(repo), repo)


def require_extra() -> None:
    if any(find_spec(module) is None for module in _EXTRA):
        raise SetupError(
            "The embedded model needs selfmod's `local` extra; install it by running "
            "`python -m pip install '.[local]'` in selfmod's source folder, "
            "with the Python that runs selfmod."
        )


def download_notice(weights: Weights) -> str | None:
    if weights.present or weights.repo is None:
        return None
    (plan,) = _fetcher(weights, plan_only=True)
    if not plan["bytes"]:
        return None
    fate = "converted and kept" if plan["converts"] else "kept"
    return (
        f"{weights.repo} needs a download of {in_units(plan['bytes'])} from {plan['host']}, "
        f"once; it will be {fate} in {weights.file.parent}."
    )


def fetch(weights: Weights) -> Generator[Progress, None, None]:
    if weights.present or weights.repo is None:
        return
    yield Progress(f"Looking up {weights.repo}")
    messages = _fetcher(weights, plan_only=False)
    try:
        for message in messages:
            yield Progress(**message)
    finally:
        messages.close()


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def _fetcher(weights: Weights, *, plan_only: bool) -> Generator[Json, None, None]:
    child = ModelProcess(
        "fetcher", {"repo": weights.repo, "file": str(weights.file), "plan": plan_only}
    )
    try:
        while (message := child.receive()) is not None:
            if message.get("finished"):
                return
            yield message
        raise ModelError(f"Fetching {weights.repo} failed ({child.last_words()}); try again.")
    finally:
        child.stop()
