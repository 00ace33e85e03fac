"""`doctor`. It sends nothing anywhere and changes nothing."""

import platform
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from selfmod import __version__, paths
from selfmod.config import read_config
from selfmod.errors import SelfmodError, explain
from selfmod.git.command import git, require_git
from selfmod.models.choose import NoModel, choose_model
from selfmod.program.runner import why_unconfined
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.invocation import Invocation


def doctor(call: Invocation) -> int:
    screen = screen_for(sys.stdout)
    checks: dict[str, Callable[[], str]] = {
        "selfmod": lambda: f"{__version__} on Python {platform.python_version()}",
        "git": _git,
        "go": lambda: shutil.which("go") or "none; only a Go program needs it",
        "confinement": _confinement,
        "config": _config,
        "model": lambda: _model(call.arguments),
        "programs": lambda: str(paths.runs_folder()),
        "records": lambda: str(paths.data_folder()),
    }
    status = 0
    for name, check in checks.items():
        try:
            screen.say(f"ok       {name:<12} {check()}")
        except (SelfmodError, OSError) as error:
            screen.say(f"PROBLEM  {name:<12} {explain(error)}", "error")
            status = 1
    return status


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


def _model(arguments: Namespace) -> str:
    config, lead = read_config(), ""
    try:
        model = choose_model(arguments.model, arguments.base_url, config)
    except NoModel:
        model, lead = choose_model("local", None, config), "no Claude key, so the chat offers "
    with closing(model):
        traits = model.traits
        return (
            f"{lead}{traits.name}, at {traits.destination}. {model.download_notice() or ''}".strip()
        )
