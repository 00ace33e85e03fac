"""`doctor`: whether this machine is set up for selfmod. It changes nothing.

It sends one tiny request to a model that is named, and otherwise none.
"""

import platform
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from selfmod import __version__, paths
from selfmod.app.schedules import chosen_notifier
from selfmod.app.session import find_model, try_model
from selfmod.config import read_config
from selfmod.daemon.presence import is_running
from selfmod.errors import SelfmodError, explain
from selfmod.git.command import git, require_git
from selfmod.models.choose import NoModel
from selfmod.program.runner import why_unconfined
from selfmod.turn.events import follow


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
        "model": lambda: _tried_model(model, base_url) if model else _model(base_url),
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


def _model(base_url: str | None) -> str:
    try:
        model = find_model(None, base_url)
    except NoModel:
        return "none yet, so the chat offers a choice; `selfmod doctor --model MODEL` tries one"
    with closing(model):
        info, notice = model.info, model.download_notice()
    # The name of a `cmd:` model leaves out its arguments.
    name = "cmd:COMMAND" if info.name.startswith("cmd:") else shlex.quote(info.name)
    options = f"--model {name}{' --base-url URL' * bool(base_url)}"
    advice = f"To try it with one tiny request: selfmod doctor {options}"
    return f"{info.name}, at {info.destination}\n{notice or advice}"


def _tried_model(name: str, base_url: str | None) -> str:
    with closing(find_model(name, base_url)) as model:
        if notice := model.download_notice():
            raise SelfmodError(f"Not tried. {notice} A chat with this model downloads it.")
        start = time.monotonic()
        usage = follow(try_model(model))
        seconds, info = time.monotonic() - start, model.info
    more_room = f"; for more room, {info.larger_window}" * bool(info.larger_window)
    cost = "its price is not known" if usage.cost is None else f"${usage.cost:.5f}"
    return (
        f"{info.name} answered in {seconds:.1f} s\n"
        f"{'about ' * usage.estimated}{usage.input_tokens:,} tokens in, "
        f"{usage.output_tokens:,} out; {'free' if usage.cost == 0 else cost}\n"
        f"selfmod uses a window of {info.context_tokens:,} tokens{more_room}\n"
        f"prompts {'stay on' if info.stays_local else 'go to'} {info.destination}"
    )
