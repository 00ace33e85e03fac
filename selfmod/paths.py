"""Where selfmod keeps things, and where a path really leads."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from selfmod.text import folded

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


def from_home(path: Path) -> Path:
    """The path as it is shown, with `~` for the home folder."""
    return "~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path


def real_path(path: str | Path) -> Path:
    """The path with every link followed, as the disk spells it. Guards compare only such paths."""
    return as_on_disk(Path(os.path.realpath(path)))


def as_on_disk(path: Path) -> Path:
    """An absolute path, with each name that exists spelled as its folder lists it.

    A Mac's disk takes `.GIT` for `.git`, and `realpath` leaves that as it was written.
    """
    spelled = path.anchor
    for name in path.parts[1:]:
        spelled = os.path.join(spelled, _as_listed(spelled, name))
    return Path(spelled)


def _as_listed(folder: str, name: str) -> str:
    # Where case counts, the second is seldom there, which spares the listing.
    spellings = name, name.swapcase() if name.isascii() else name
    if all(os.path.lexists(os.path.join(folder, spelling)) for spelling in spellings):
        with suppress(OSError):
            if name not in (names := os.listdir(folder)):
                key = folded(name)
                alike = [other for other in names if folded(other) == key]
                # A disk may tell `ß` from `ss`, so the nearest counts.
                return min(alike, key=lambda other: other.lower() != name.lower(), default=name)
    return name


def _checkout() -> Path | None:
    """The source folder, if selfmod runs from one and not from a wheel."""
    root = _PACKAGE.parent
    return root if (root / "pyproject.toml").is_file() and (root / "seeds").is_dir() else None
