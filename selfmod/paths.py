"""Where selfmod keeps things."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def config_file() -> Path:
    return platformdirs.user_config_path("selfmod") / "config.toml"


def data_folder() -> Path:
    return platformdirs.user_data_path("selfmod")


def cache_folder() -> Path:
    return platformdirs.user_cache_path("selfmod")


def go_cache_folder() -> Path:
    """Go's build cache: not the user's own, since it holds their data and `forget` empties it."""
    return cache_folder() / "go"


def seeds_folder() -> Path:
    """The programs that a new one can start from."""
    return (_checkout() or _PACKAGE) / "seeds"


def runs_folder() -> Path:
    """Where programs that are given by name live."""
    if chosen := os.environ.get("SELFMOD_RUNS"):
        return Path(chosen).expanduser().absolute()
    return default_runs_folder()


def default_runs_folder() -> Path:
    return (_checkout() or data_folder()) / "runs"


def _checkout() -> Path | None:
    """The source folder, if selfmod runs from one and not from a wheel."""
    root = _PACKAGE.parent
    return root if (root / "pyproject.toml").is_file() and (root / "seeds").is_dir() else None
