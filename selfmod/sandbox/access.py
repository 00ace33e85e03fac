"""What confined code may reach, and how much it may use."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MAX_OUTPUT_BYTES = 1_000_000
MAX_FILE_BYTES = 100_000_000
_SYSTEM = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /nix/store /etc/ld.so.cache /etc/localtime "
    "/usr/share/zoneinfo /dev/urandom"
)
_NETWORK = (
    "/etc/resolv.conf /etc/hosts /etc/nsswitch.conf /etc/host.conf /etc/gai.conf /etc/services "
    "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/ca-trust "
    "/etc/ca-certificates /usr/share/ca-certificates"
)


@dataclass(frozen=True)
class Access:
    """What confined code is granted: folders to write in, the network, environment variables."""

    folders: tuple[str, ...] = ()
    network: bool = False
    variables: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.folders or self.network or self.variables)

    def __or__(self, other: "Access") -> "Access":
        return Access(
            tuple(dict.fromkeys(self.folders + other.folders)),
            self.network or other.network,
            tuple(dict.fromkeys(self.variables + other.variables)),
        )

    def __sub__(self, other: "Access") -> "Access":
        return Access(
            tuple(folder for folder in self.folders if folder not in other.folders),
            self.network and not other.network,
            tuple(name for name in self.variables if name not in other.variables),
        )

    def real_folders(self) -> list[str]:
        """The granted folders, less any that has gone or become a link to somewhere else."""
        return [
            path for path in self.folders if os.path.isdir(path) and os.path.realpath(path) == path
        ]

    def readable(self) -> list[str]:
        """What may be read besides the granted folders: Python's files and system libraries."""
        prefix = Path(sys.base_prefix)
        paths: list[str | Path] = [
            sysconfig.get_path("stdlib"),
            prefix / "lib",
            prefix / "share" / "zoneinfo",
        ]
        real = _real([*paths, *_SYSTEM.split()])
        more = _libraries_outside(real, os.environ.get("LD_LIBRARY_PATH", ""))
        if self.network:
            more = [*more, *_NETWORK.split(), *_certificates()]
        return [*real, *_real(more)]


def _real(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(os.path.realpath(path) for path in paths if os.path.exists(path))


@cache
def _libraries_outside(folders: tuple[str, ...], search_path: str) -> list[str]:
    """The libraries that Python's own modules need, and that none of these folders holds."""

    def outside(paths: Iterable[str]) -> list[str]:
        starts = tuple(f"{folder}/" for folder in folders)
        return [path for path in _real(paths) if not f"{path}/".startswith(starts)]

    flags = sysconfig.get_config_var("PY_CORE_LDFLAGS") or ""
    searched = ":".join([search_path, *re.findall(r"-rpath[,=]([^\s,]+)", flags)])
    if sys.platform == "linux" and not outside(searched.split(":")):
        return []  # which spares the start of a process
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("libraries.py"))]
    variables = {"LD_LIBRARY_PATH": search_path} if search_path else {}
    listed = subprocess.run(command, capture_output=True, cwd="/", env=variables).stdout
    return outside(os.fsdecode(listed).split("\n"))


def _certificates() -> list[str]:
    """Where this Python's OpenSSL looks for authorities and settings. Private keys lie nearby."""
    try:
        import ssl
    except ImportError:
        return []
    found = ssl.get_default_verify_paths()
    settings = os.path.join(os.path.dirname(found.openssl_cafile), "openssl.cnf")
    return [found.openssl_cafile, found.openssl_capath, settings]


@dataclass(frozen=True)
class Limits:
    """The time, memory and size of report at which a task is stopped."""

    seconds: int
    memory_bytes: int
    report_bytes: int

    @classmethod
    def for_size(cls, size: int, granted: bool = False) -> "Limits":
        """Limits for a program of `size` bytes. Compiling literals takes 100 times their size."""
        seconds = (60 if granted else 10) + 5 * size // 1_000_000
        return cls(seconds, 1_000_000_000 + 250 * size, 64_000_000 + 12 * size)
