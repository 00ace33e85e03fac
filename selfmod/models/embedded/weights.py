"""Finding a model's GGUF file, and having it fetched when it is missing.

Models and saved prompts are kept in the Hugging Face cache, under its assets.
"""

import os
import re
from collections.abc import Generator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from selfmod.errors import SetupError
from selfmod.models.embedded.child import ChildDied, ModelProcess
from selfmod.models.interface import ModelError, Progress

LOCAL_REPO = "HuggingFaceTB/SmolLM3-3B"
_EXTRA = ("xllamacpp", "huggingface_hub", "gguf", "numpy")
T = TypeVar("T")


@dataclass(frozen=True)
class Weights:
    """A model's GGUF file, which may be yet to fetch."""

    file: Path
    repo: str | None  # None for a file of the user's own

    @property
    def present(self) -> bool:
        return os.path.isfile(self.file)


@dataclass(frozen=True)
class FetchSettings:
    """What `fetcher` is started with. It sends one DownloadPlan, or else its Progress."""

    repo: str
    file: str
    plan_only: bool


@dataclass(frozen=True)
class DownloadPlan:
    """What fetching a model would take."""

    size: int  # the bytes that are missing
    converts: bool
    host: str


def find_weights(name: str) -> Weights:
    """The weights that `local`, `hf:REPO` or `gguf:FILE` names."""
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
    """Raise SetupError unless the packages of the `local` extra are installed."""
    if any(find_spec(module) is None for module in _EXTRA):
        raise SetupError(
            "The embedded model needs selfmod's `local` extra; install it by running "
            "`python -m pip install '.[local]'` in selfmod's source folder, "
            "with the Python that runs selfmod."
        )


def download_notice(weights: Weights) -> str | None:
    """What `fetch` would download, or None if nothing. It may ask the hub."""
    if weights.present or weights.repo is None:
        return None
    (plan,) = _run_fetcher(FetchSettings(weights.repo, str(weights.file), True), DownloadPlan)
    if not plan.size:
        return None
    fate = "converted and kept" if plan.converts else "kept"
    return (
        f"{weights.repo} needs a download of {in_units(plan.size)} from {plan.host}, "
        f"once; it will be {fate} in {weights.file.parent}."
    )


def fetch(weights: Weights) -> Generator[Progress, None, None]:
    """Download and convert the weights if they are missing. Closing the generator stops it."""
    if weights.present or weights.repo is None:
        return
    yield Progress(f"Looking up {weights.repo}")
    yield from _run_fetcher(FetchSettings(weights.repo, str(weights.file), False), Progress)


def _run_fetcher(settings: FetchSettings, kind: type[T]) -> Generator[T, None, None]:
    child = ModelProcess("fetcher", settings)
    try:
        while (message := child.receive(kind)) is not None:
            yield message
    except ChildDied as cause:
        raise ModelError(f"Fetching {settings.repo} failed ({cause}); try again.") from None
    finally:
        child.stop()


def model_file(repo: str) -> Path:
    """Where a repository's model is kept. The file exists only once it is whole."""
    return models_folder() / f"{repo.replace('/', '--')}.gguf"


def models_folder() -> Path:
    return _root() / "models"


def prompts_folder() -> Path:
    return _root() / "prompts"


def _root() -> Path:
    # The same rules as huggingface_hub's, which is too slow to import at every start.
    variable = os.environ.get
    home = variable("HF_HOME") or f"{variable('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    assets = variable("HF_ASSETS_CACHE") or f"{home}/assets"
    return Path(os.path.expandvars(os.path.expanduser(assets))).absolute() / "selfmod"


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
