"""Installing the daemon as a service, against stand-ins for systemctl and launchctl."""

import os
import plistlib
import stat
import sys
from types import SimpleNamespace

import pytest

from selfmod.app import service
from selfmod.errors import SetupError

# Each logs its arguments, and fails if they match the pattern in the file `failing`.
PREAMBLE = """#!/bin/sh
echo "$*" >> "$HOME/calls"
if echo "$*" | grep -qf "$HOME/failing"; then echo "No luck" >&2; exit 1; fi
"""
SYSTEMCTL = """case $2 in
show) cat "$HOME/known" 2>/dev/null || true ;;
restart) cp "$HOME/.config/systemd/user/selfmod.service" "$HOME/running" ;;
stop) rm -f "$HOME/running" ;;
is-active) test -e "$HOME/running" && ! grep -q crash "$HOME/running" ;;
esac
"""
LAUNCHCTL = """case "$1 $2" in
bootstrap*) test ! -e "$HOME/running" && cp "$3" "$HOME/running" ;;
bootout*) rm "$HOME/running" ;;
print*selfmod.watch) test -e "$HOME/running" ;;
list*) grep -q crash "$HOME/running" && pid=- || pid=42; printf '%s\\t0\\tselfmod.watch\\n' $pid ;;
esac
"""
FILES = {
    "linux": ".config/systemd/user/selfmod.service",
    "darwin": "Library/LaunchAgents/selfmod.watch.plist",
}
on_linux = pytest.mark.parametrize("machine", ["linux"], indirect=True)
on_macos = pytest.mark.parametrize("machine", ["darwin"], indirect=True)


@pytest.fixture(params=FILES)
def machine(request, tmp_path, monkeypatch):
    for name, script in (("systemctl", SYSTEMCTL), ("launchctl", LAUNCHCTL)):
        (tmp_path / name).write_text(PREAMBLE + script)
        (tmp_path / name).chmod(0o700)
    (tmp_path / "failing").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    system = SimpleNamespace(platform=request.param, executable=sys.executable)
    monkeypatch.setattr(service, "sys", system)
    monkeypatch.setattr(service, "_TRIAL_SECONDS", 0)
    return SimpleNamespace(
        home=tmp_path,
        file=tmp_path / FILES[request.param],
        running=tmp_path / "running",
        fail=(tmp_path / "failing").write_text,
    )


def test_install_replace_and_uninstall(machine):
    assert service.install(["/one"])[0] == f"Installed {machine.file}."
    assert "/one" in machine.running.read_text()
    assert stat.S_IMODE(machine.file.stat().st_mode) == 0o600
    assert "\nenable " in (machine.home / "calls").read_text().replace("--user ", "")
    assert service.install(["/two"])[0].startswith("Replaced")
    assert "/two" in machine.running.read_text()
    assert service.uninstall()[0].startswith("Stopped")
    assert not machine.file.exists() and not machine.running.exists()
    assert service.uninstall()[0].startswith("No service")


def test_the_service_gets_the_users_folders_and_no_key(machine, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "SELFMOD_API_KEY", "SELFMOD_MODEL", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("XDG_DATA_HOME", "/my/data")
    monkeypatch.setenv("PATH", f"relative:{os.environ['PATH']}")
    service.install([])
    written = machine.file.read_text()
    assert all(text in written for text in ("Asia/Tokyo", "/my/data", os.defpath))
    assert "hush" not in written and "relative" not in written


ODD = 'say "100%" $HOME \\ \nExecStart=/bin/false <&>'


@on_linux
def test_arguments_stay_text_in_a_unit(machine):
    service.install(["--notify", ODD, ";"])
    [command] = [line for line in machine.file.read_text().splitlines() if "ExecStart" in line]
    assert command.endswith(
        r'"watch" "--notify" "say \"100%%\" $$HOME \\ \x0aExecStart=/bin/false <&>" ";"'
    )


@on_macos
def test_arguments_stay_text_in_a_plist(machine):
    service.install(["--notify", ODD])
    command = plistlib.loads(machine.file.read_bytes())["ProgramArguments"]
    assert command == [sys.executable, "-P", "-m", "selfmod", "watch", "--notify", ODD]


@pytest.mark.parametrize("argument", ["a\0b", "caf\udce9"])
def test_an_argument_that_the_file_cannot_hold_is_refused(machine, argument):
    with pytest.raises(SetupError, match="cannot take"):
        service.install([argument])
    assert not machine.file.exists()


@pytest.mark.parametrize("edit", [lambda _: "[Service]\n", lambda text: text.replace("30", "5")])
def test_a_file_written_or_edited_by_hand_is_left_alone(machine, edit):
    service.install([])
    machine.file.write_text(theirs := edit(machine.file.read_text()))
    for change in (lambda: service.install([]), service.uninstall):
        with pytest.raises(SetupError, match="by hand"):
            change()
    assert machine.file.read_text() == theirs and machine.running.exists()


@on_linux
def test_a_unit_of_the_same_name_elsewhere_is_left_alone(machine):
    (theirs := machine.home / "selfmod.service").touch()
    (machine.home / "known").write_text(f"{theirs}\n")
    with pytest.raises(SetupError, match="by hand"):
        service.install([])
    assert not machine.file.exists()


def test_with_no_session_nothing_is_written_or_removed(machine):
    machine.fail(".")
    with pytest.raises(SetupError, match=r"no (systemd user|desktop) session.*Log in"):
        service.install([])
    assert not machine.file.parent.exists()
    machine.fail("")
    service.install([])
    machine.fail(".")
    with pytest.raises(SetupError, match="not removed"):
        service.uninstall()
    assert machine.file.exists()


def test_a_first_install_that_fails_leaves_nothing(machine):
    machine.fail("restart\nbootstrap")
    with pytest.raises(SetupError, match=r"No luck\. Nothing is installed"):
        service.install([])
    assert not machine.file.exists()


def test_a_daemon_that_stops_at_once_gives_way_to_the_earlier_one(machine):
    service.install(["/good"])
    with pytest.raises(SetupError, match=r"stopped at once.*earlier one is back"):
        service.install(["/crash"])
    assert "/good" in machine.file.read_text() and "/good" in machine.running.read_text()
