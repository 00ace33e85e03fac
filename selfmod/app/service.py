"""`watch --install` and `--uninstall`: the daemon as the user's systemd or launchd service."""

import hashlib
import os
import plistlib
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.storage import make_folder, replace_file
from selfmod.subprocesses import CommandFailed, run_command

# Only these reach the service's file, so that it never holds a key.
_VARIABLES = (
    *("PATH", "TZ", "SELFMOD_RUNS", "HF_HOME"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"),
)
_COMMAND_SECONDS = 60
_STOP_SECONDS = 30
_TRIAL_SECONDS = 2.0  # a daemon that cannot work has usually stopped by then
_UNIT = """\
[Unit]
Description=selfmod reminders, schedules and folder agents

[Service]
ExecStart={command}
{variables}
EnvironmentFile=-%h/.config/selfmod/environment
Restart=on-failure
RestartSec=30
KillMode=mixed

[Install]
WantedBy=default.target
"""


def install(watch_arguments: Sequence[str]) -> list[str]:
    """Run `selfmod watch ARGUMENTS` now and at every login, and return the lines to show.

    It runs in the home folder, so paths must be absolute. On failure, what was there is put back.
    """
    manager = _manager()
    # -P keeps a folder named `selfmod` in the home folder from being imported.
    command = [sys.executable, "-P", "-m", "selfmod", "watch", *watch_arguments]
    try:
        content = manager.definition(command, _environment())
    except ValueError as error:
        raise SetupError(
            f"An argument or variable has a character that {manager.name} cannot take. Remove it."
        ) from error
    try:
        previous = _own_content(manager)
        manager.require_session()
        _put(manager, content + _seal(manager, content), previous)
    except OSError as error:
        raise SetupError(explain(error)) from error
    return [
        f"{'Replaced' if previous else 'Installed'} {manager.file}.",
        f"`{shlex.join(['selfmod', 'watch', *watch_arguments])}` is running, "
        "and starts whenever you log in.",
        f"See how it is doing with `{manager.status}`. Remove it with `selfmod watch --uninstall`.",
    ]


def uninstall() -> list[str]:
    """Stop and remove what `install` set up, and return the lines to show."""
    manager = _manager()
    try:
        if _own_content(manager) is None:
            return [f"No service is installed: there is no {manager.file}."]
        manager.require_session()
        manager.stop()
        manager.remove()
    except (SelfmodError, OSError) as error:
        raise SetupError(f"The service was not removed. {explain(error)}") from error
    return [f"Stopped the service, and removed {manager.file}."]


class _Systemd:
    name, unit, comment = "systemd", "selfmod.service", "# {}\n"
    status = "systemctl --user status selfmod"
    stopping = "systemctl --user disable --now selfmod"
    failures = "`journalctl --user -u selfmod` says why"

    def __init__(self) -> None:
        self.file = Path.home() / ".config/systemd/user" / self.unit

    def definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        # systemd expands `$` in a command's arguments, and nowhere else.
        words = [command[0], *(word.replace("$", "$$") for word in command[1:])]
        settings = [f"Environment={_quoted(f'{name}={text}')}" for name, text in variables.items()]
        return _UNIT.format(
            command=" ".join(map(_quoted, words)), variables="\n".join(settings)
        ).encode()

    def require_session(self) -> None:
        try:
            known = self._ask("show", "--property=FragmentPath", "--value", self.unit)
        except SelfmodError as error:
            raise SetupError(
                f"There is no systemd user session to run the service ({error}). Log in as this "
                "user, not through su or sudo, or run `loginctl enable-linger`. With no systemd, "
                "have your desktop or cron's @reboot start `selfmod watch`."
            ) from error
        if os.path.isfile(known) and Path(known).resolve() != self.file.resolve():
            raise _not_ours(self, Path(known))

    def start(self) -> None:
        # By its path, systemd links the unit in if its own XDG_CONFIG_HOME is elsewhere.
        self._ask("enable", str(self.file))
        self._ask("daemon-reload")
        self._ask("restart", self.unit)

    def is_running(self) -> bool:
        return _succeeds("systemctl", "--user", "is-active", self.unit)

    def stop(self) -> None:
        try:
            self._ask("stop", self.unit)
        except CommandFailed:  # as it does for a unit that systemd has not loaded
            if self.is_running():
                raise
        self._ask("disable", self.unit)

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)
        _succeeds("systemctl", "--user", "daemon-reload")

    def _ask(self, *words: str) -> str:
        return _run("systemctl", "--user", *words)


class _Launchd:
    name, label, comment = "launchd", "selfmod.watch", "<!-- {} -->\n"
    failures = "Run the same `selfmod watch` in a terminal to see why"

    def __init__(self) -> None:
        self.file = Path.home() / "Library/LaunchAgents" / f"{self.label}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.label}"
        self.status = f"launchctl print {self._target}"
        self.stopping = f"launchctl bootout {self._target}"

    def definition(self, command: list[str], variables: dict[str, str]) -> bytes:
        agent = {
            "Label": self.label,
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "WorkingDirectory": str(Path.home()),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
        }
        content = plistlib.dumps(agent)
        if plistlib.loads(content) != agent:  # a carriage return comes back as a newline
            raise ValueError(agent)
        return content

    def require_session(self) -> None:
        if not _succeeds("launchctl", "print", self._domain):
            raise SetupError(
                "launchd has no desktop session for this user. Log in at the Mac's own screen, "
                "and run this again without sudo."
            )

    def start(self) -> None:
        self.stop()
        _run("launchctl", "enable", self._target)
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def is_running(self) -> bool:
        """Whether it has a process. Of launchctl's outputs, only that of `list` is documented."""
        listed = subprocess.run(["launchctl", "list"], capture_output=True, check=False).stdout
        rows = (line.split() for line in listed.decode(errors="replace").splitlines())
        return any(row[2:] == [self.label] and row[0].isdigit() for row in rows)

    def stop(self) -> None:
        """Unload the agent and wait, since `bootstrap` fails while the old one is still ending."""
        _succeeds("launchctl", "bootout", self._target)
        deadline = time.monotonic() + _STOP_SECONDS
        while _succeeds("launchctl", "print", self._target):
            if time.monotonic() > deadline:
                raise CommandFailed(f"launchd did not stop {self.label}")
            time.sleep(0.1)

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)


_Manager = _Systemd | _Launchd


def _manager() -> _Manager:
    return _Launchd() if sys.platform == "darwin" else _Systemd()


def _put(manager: _Manager, content: bytes, previous: bytes | None) -> None:
    """Write and start the service, or else go back to the previous one or to none."""
    make_folder(manager.file.parent)
    replace_file(manager.file, content)
    try:
        manager.start()
        time.sleep(_TRIAL_SECONDS)
        if not manager.is_running():
            raise CommandFailed(f"It stopped at once. {manager.failures}")
    except SelfmodError as error:
        outcome = "The earlier one is back" if previous else "Nothing is installed"
        _go_back(manager, previous)
        raise SetupError(f"The service did not start. {error}. {outcome}.") from error
    except KeyboardInterrupt:
        _go_back(manager, previous)
        raise


def _go_back(manager: _Manager, previous: bytes | None) -> None:
    if previous:
        replace_file(manager.file, previous)
    with suppress(SelfmodError):
        manager.start() if previous else manager.stop()
    if not previous:
        manager.remove()


def _seal(manager: _Manager, content: bytes) -> bytes:
    """The last line of the file, by which selfmod knows that nobody has edited the rest."""
    digest = hashlib.sha256(content).hexdigest()[:16]
    return manager.comment.format(f"Written by selfmod, format 1, checksum {digest}").encode()


def _own_content(manager: _Manager) -> bytes | None:
    """What selfmod wrote in the service's file. None if there is no file."""
    if not os.path.lexists(manager.file):
        return None
    lines = [] if manager.file.is_symlink() else manager.file.read_bytes().splitlines(keepends=True)
    if not lines or lines[-1] != _seal(manager, b"".join(lines[:-1])):
        raise _not_ours(manager, manager.file)
    return b"".join(lines)


def _not_ours(manager: _Manager, file: Path) -> SetupError:
    return SetupError(
        f"{file} was written or edited by hand, so selfmod leaves it alone. To be rid of it, run "
        f"`{manager.stopping}` and delete the file."
    )


def _environment() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _VARIABLES if os.environ.get(name)}
    # A relative entry would mean another folder there.
    variables["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    for name in {"SELFMOD_RUNS", "HF_HOME"} & variables.keys():
        variables[name] = os.path.abspath(os.path.expanduser(variables[name]))
    return variables


def _quoted(word: str) -> str:
    """One word of a unit file, as systemd.syntax(7) quotes it, with no `%` specifier."""
    if "\0" in word:
        raise ValueError(word)
    escapes = {code: f"\\x{code:02x}" for code in (*range(32), 127)}
    escapes |= {ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%"}
    return f'"{word.translate(escapes)}"'


def _run(*words: str) -> str:
    return run_command(words, Path("/"), _COMMAND_SECONDS)


def _succeeds(*words: str) -> bool:
    try:
        _run(*words)
    except CommandFailed:
        return False
    return True
