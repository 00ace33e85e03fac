"""Where models and saved prompts are kept: in the Hugging Face cache, under its assets."""

import os
from pathlib import Path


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
