"""The `sandbox-exec` command line."""

import os
import subprocess
import sys

from selfmod.sandbox.access import Access

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_SYSTEM = ("/System", "/private/var/db/timezone", "/private/var/db/dyld", "/dev/null")
# kern.procargs2 gives away another process's environment. Either sysctl-read or process-info lets
# it through, and the default does not deny process-info.
_BASE = """(version 1)
(deny default)
(deny process-info*)
(allow process-info* (target self))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu."))
(allow sysctl-read (sysctl-name "kern.argmax") (sysctl-name "kern.hostname"))
(allow sysctl-read (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.ngroups"))
(allow sysctl-read (sysctl-name "kern.osproductversion") (sysctl-name "kern.osrelease"))
(allow sysctl-read (sysctl-name "kern.ostype") (sysctl-name "kern.osvariant_status"))
(allow sysctl-read (sysctl-name "kern.osversion") (sysctl-name "kern.secure_kernel"))
(allow sysctl-read (sysctl-name "kern.usrstack64") (sysctl-name "kern.version"))
(allow sysctl-read (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated"))
(allow file-read-metadata)
(allow file-read* (literal "/"))
(allow file-write-data (literal "/dev/null"))
"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.trustd.agent"))
"""


def wrapper(access: Access, package: str, scratch: str, executes: bool = False) -> list[str]:
    """The command to run Python under. Paths are parameters, so that none can be read as a rule."""
    python = [sys.base_prefix, sys.prefix, os.path.dirname(os.path.realpath(sys.executable))]
    rules = [
        *(("process-exec file-read* file-map-executable", path) for path in python),
        *(("file-read* file-map-executable", path) for path in [*access.readable(), *_SYSTEM]),
        ("file-read*", package),
        *(("file-read* file-write*", path) for path in (scratch, *access.real_folders())),
        *[("process-exec file-map-executable", scratch)] * executes,
    ]
    profile = _BASE + (_NETWORK if access.network else "")
    parameters = []
    for number, (rights, path) in enumerate(rules):
        profile += f'(allow {rights} (subpath (param "PATH{number}")))\n'
        parameters += ["-D", f"PATH{number}={os.path.realpath(path)}"]
    return [SANDBOX_EXEC, *parameters, "-p", profile]


def problem(command: list[str]) -> str:
    """Why Python cannot start under this command, if so. It cannot inside another sandbox."""
    try:
        trial = subprocess.run(
            [*command, sys.executable, "-S", "-c", ""], capture_output=True, cwd="/"
        )
    except OSError as error:
        return f"sandbox-exec cannot be run ({error.strerror})"
    said = trial.stderr.decode(errors="replace").strip() or f"status {trial.returncode}"
    return f"Python does not start under sandbox-exec ({said})" if trial.returncode else ""
