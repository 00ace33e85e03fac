"""The rules for systems that the tests cannot run on, and the self-test that guards them."""

import errno
import os
import platform
import re
import ssl
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from selfmod.program.runner import Runner
from selfmod.sandbox import libraries, macos, run
from selfmod.sandbox.access import Access

AARCH64, X86_64 = 0xC00000B7, 0xC000003E
ALLOW, KILL, REFUSE = 0x7FFF0000, 0x80000000, 0x50000 | errno.EPERM
# The numbers are those of the kernel's include/uapi/asm-generic/unistd.h.
NEEDED = """
    getcwd=17 epoll_create1=20 epoll_ctl=21 epoll_pwait=22 dup=23 dup3=24 fcntl=25 faccessat=48
    openat=56 close=57 pipe2=59 getdents64=61 lseek=62 read=63 write=64 pread64=67 pselect6=72
    ppoll=73 readlinkat=78 newfstatat=79 fstat=80 exit=93 exit_group=94 futex=98
    set_robust_list=99 clock_gettime=113 clock_nanosleep=115 rt_sigaction=134 rt_sigprocmask=135
    rt_sigreturn=139 getpid=172 gettid=178 brk=214 munmap=215 mremap=216 mmap=222 mprotect=226
    madvise=233 prlimit64=261 getrandom=278 statx=291 rseq=293
"""
FOR_FOLDERS = "mkdirat=34 unlinkat=35 renameat=38 ftruncate=46 fsync=82"
FOR_NETWORK = "connect=203 setsockopt=208 sendmmsg=269"
NEVER = """
    symlinkat=36 linkat=37 mount=40 truncate=45 fchmodat=53 fchownat=54 ptrace=117 kill=129
    tgkill=131 setrlimit=164 bind=200 listen=201 clone=220 execve=221 io_uring_setup=425
"""
OPENAT, SOCKET, CLONE, MADVISE = 56, 198, 220, 233


def verdict(program, number, *arguments, processor=AARCH64):
    """Runs a seccomp filter as the kernel would."""
    call = struct.pack("<IIQ6Q", number, processor, 0, *[*arguments, *[0] * 6][:6])
    steps = list(struct.iter_unpack("<HBBI", program))
    at = held = 0
    while True:
        code, if_equal, otherwise, value = steps[at]
        at += 1
        match code:
            case 0x20:
                (held,) = struct.unpack_from("<I", call, value)
            case 0x54:
                held &= value
            case 0x05:
                at += value
            case 0x15:
                at += if_equal if held == value else otherwise
            case _:
                assert code == 0x06
                return value


def calls(text):
    return {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", text)}


@pytest.fixture
def linux():
    if sys.platform != "linux":
        pytest.skip("the filter's libraries are installed only on Linux")
    from selfmod.sandbox import linux

    linux.system_call_filter.cache_clear()
    yield linux
    linux.system_call_filter.cache_clear()


@pytest.mark.parametrize("folders", [False, True])
@pytest.mark.parametrize("network", [False, True])
def test_the_filter_for_aarch64(linux, monkeypatch, folders, network):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    program = linux.system_call_filter(folders, network)
    every = calls(f"{NEEDED} {FOR_FOLDERS} {FOR_NETWORK} {NEVER}")
    allowed = {name for name, number in every.items() if verdict(program, number) == ALLOW}
    assert allowed == set(calls(f"{NEEDED} {FOR_FOLDERS * folders} {FOR_NETWORK * network}"))
    assert verdict(program, CLONE, 0x3D0F00) == ALLOW  # the flags of pthread_create
    assert verdict(program, SOCKET, 2, 1) == (ALLOW if network else REFUSE)
    assert verdict(program, SOCKET, 1, 1) == REFUSE
    assert verdict(program, OPENAT, 0, 0, os.O_RDONLY | os.O_TRUNC) != ALLOW
    assert verdict(program, MADVISE, 0, 0, 100) == REFUSE  # MADV_HWPOISON, which root may use
    assert verdict(program, 63, processor=X86_64) == KILL


def why_unconfined():
    runner = Runner(Path("program.py"))
    runner.load(b"")
    return runner.unconfined


def test_an_unknown_processor_means_no_confinement(linux, monkeypatch):
    assert not why_unconfined()
    linux.system_call_filter.cache_clear()
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    assert "riscv64" in why_unconfined()


def test_the_self_test_notices_rules_that_hold_nothing(monkeypatch):
    monkeypatch.setattr(run, "_confinement", lambda *_: [])
    assert why_unconfined() == "in the self-test, confined code could read a file"


def test_the_self_test_notices_a_filter_that_holds_nothing(linux, monkeypatch):
    allow_all = struct.pack("<HBBI", 0x06, 0, 0, ALLOW)
    with monkeypatch.context() as patch:
        patch.setattr(linux, "system_call_filter", lambda *_: allow_all)
        assert why_unconfined() == "in the self-test, confined code could start a process"


def test_the_self_test_notices_an_environment_within_reach(tmp_path):
    settings = {"canary": str(tmp_path / "out of reach"), "network": True, "parent": os.getpid()}
    code = f"from selfmod.sandbox import boot; print(boot._self_test({settings}))"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said == "in the self-test, confined code could read selfmod's environment\n"


def test_a_library_outside_pythons_folder_loads_and_its_neighbours_stay_shut(
    linux, tmp_path, monkeypatch
):
    """As Homebrew has it: a link in a folder that is searched, to a file in a keg."""
    pytest.importorskip("sqlite3")
    shared = [os.fsdecode(path) for path in libraries.loaded() if b"/libsqlite3" in path]
    if not shared:
        pytest.skip("this Python has SQLite built in")
    keg, searched = tmp_path / "Cellar", tmp_path / "lib"
    keg.mkdir()
    searched.mkdir()
    original = Path(shared[0]).read_bytes()
    version = sys.modules["sqlite3"].sqlite_version.encode()
    (keg / "sqlite.so").write_bytes(original.replace(version + b"\0", b"9" + version[1:] + b"\0"))
    (searched / "libsqlite3.so.0").symlink_to(keg / "sqlite.so")
    before = Access().readable()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(searched))
    assert set(Access().readable()) - set(before) == {str(keg / "sqlite.so")}
    Runner(Path("program.py")).load(b"import sqlite3\nassert sqlite3.sqlite_version[0] == '9'\n")


def test_certificates_are_read_where_openssl_has_them_and_keys_are_not(tmp_path, monkeypatch):
    etc, bundle = tmp_path / "openssl@3", tmp_path / "bundle.pem"
    for folder in ("certs", "private"):
        (etc / folder).mkdir(parents=True)
    bundle.touch()
    (etc / "cert.pem").symlink_to(bundle)
    places = {"openssl_cafile": str(etc / "cert.pem"), "openssl_capath": str(etc / "certs")}
    found = ssl.get_default_verify_paths()._replace(**places)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: found)
    for network, expected in ((False, []), (True, [str(bundle), str(etc / "certs")])):
        readable = Access(network=network).readable()
        assert [path for path in readable if path.startswith(str(tmp_path))] == expected


@pytest.mark.parametrize("network", [False, True])
def test_the_macos_profile(tmp_path, network):
    granted = str(tmp_path.resolve() / 'odd")) (allow default')
    os.mkdir(granted)
    command = macos.wrapper(Access((granted,), network), "/package", "/scratch")
    program, *definitions, flag, profile = command
    paths = dict(each.split("=", 1) for each in definitions[1::2])
    assert (program, flag, set(definitions[::2])) == ("/usr/bin/sandbox-exec", "-p", {"-D"})
    assert profile.startswith("(version 1)\n(deny default)\n")
    assert all(line.count("(") == line.count(")") for line in profile.splitlines())
    assert re.findall(r'param "(\w+)"', profile) == list(paths)
    writable = re.findall(r'file-write\* \(subpath \(param "(\w+)"', profile)
    assert [paths[name] for name in writable] == ["/scratch", granted]
    assert ("network-outbound" in profile) == network
    assert "allow default" not in profile and "process-fork" not in profile
    assert re.findall(".*process-info.*", profile) == [
        "(deny process-info*)",
        "(allow process-info* (target self))",
    ]
    assert not re.search(r"sysctl-read(?! \(sysctl-name)|sysctl\*", profile)
    allowed = re.findall(r'sysctl-name(?:-prefix)? "(.*?)"', profile)
    assert "kern.ostype" in allowed
    assert not any("kern.procargs2".startswith(name) or "kern.proc" in name for name in allowed)


def test_a_missing_or_failing_sandbox_exec_is_a_reason(tmp_path):
    assert "cannot be run" in macos.problem([str(tmp_path / "missing")])
    assert "does not start" in macos.problem(["false"])
    assert macos.problem(["env"]) == ""
