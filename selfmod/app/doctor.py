"""`doctor`: whether this machine is set up for selfmod. It sends nothing and changes nothing."""

import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from selfmod import __version__, paths
from selfmod.app.schedules import chosen_notifier
from selfmod.app.session import find_model
from selfmod.config import read_config
from selfmod.daemon.presence import is_running
from selfmod.errors import SelfmodError, explain
from selfmod.git.command import git, require_git
from selfmod.models.choose import NoModel
from selfmod.program.runner import why_unconfined


@dataclass(frozen=True)
class Diagnosis:
    """What was found about one part of the set-up."""

    part: str
    detail: str
    is_ok: bool


def diagnose(model: str | None = None, base_url: str | None = None) -> Iterator[Diagnosis]:
    probes: dict[str, Callable[[], str]] = {
        "selfmod": lambda: f"{__version__} on Python {platform.python_version()}",
        "git": _git,
        "go": lambda: shutil.which("go") or "none; only a Go program needs it",
        "confinement": _confinement,
        "config": _config,
        "model": lambda: _model(model, base_url),
        "reminders": _reminders,
        "programs": lambda: str(paths.runs_folder()),
        "records": lambda: str(paths.data_folder()),
    }
    for part, probe in probes.items():
        try:
            yield Diagnosis(part, probe(), is_ok=True)
        except (SelfmodError, OSError) as error:
            yield Diagnosis(part, explain(error), is_ok=False)


def _git() -> str:
    require_git()
    return git(Path("/"), "--version")


def _confinement() -> str:
    if problem := why_unconfined(Path("doctor.py")):
        raise SelfmodError(
            f"None: {problem}. A model's code will run only once you approve it. "
            "Linux 5.13 or later with Landlock enabled has it."
        )
    return "the self-test could not read, write, fork or use the network"


def _config() -> str:
    read_config()
    path = paths.config_file()
    return str(path) if path.exists() else f"none at {path}"


def _reminders() -> str:
    has_notifier = chosen_notifier(None).exists or is_running("with-notifier")
    if not is_running():
        return "only in a chat, since no daemon is running; `selfmod watch --install` starts one"
    return "a daemon is running" + ", with no notifier; see `watch --notify`" * (not has_notifier)


def _model(name: str | None, base_url: str | None) -> str:
    try:
        model, lead = find_model(name, base_url), ""
    except NoModel:
        model, lead = find_model("local"), "no Claude key, so the chat offers "
    with closing(model):
        notice = model.download_notice() or ""
        return f"{lead}{model.info.name}, at {model.info.destination}. {notice}".strip()
