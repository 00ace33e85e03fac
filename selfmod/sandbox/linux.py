"""The Landlock rules and the seccomp filter. The parent builds them and the child applies them."""

import errno
import os
from functools import cache

from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from seccompy import Action, ArgCmp, CmpOp, Filter
from seccompy.syscalls import syscall_nr

from selfmod.sandbox.access import Access

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_WRITE = (
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)

# Both x86-64 and aarch64: a name that this processor lacks is skipped.
ALWAYS = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir brk mmap munmap mremap mprotect madvise futex sched_yield
    sched_getaffinity set_robust_list rseq rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
    restart_syscall exit exit_group getpid gettid getuid geteuid getgid getegid uname getrandom
    getrusage getrlimit times time gettimeofday clock_gettime clock_getres nanosleep
    clock_nanosleep poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    getsockname getpeername getsockopt recvfrom sendto
"""
WITH_FOLDER = """
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync flock
    sendfile umask
"""
WITH_NETWORK = "connect setsockopt shutdown sendmsg recvmsg sendmmsg"
WITH_BINARY = "execve arch_prctl eventfd2"

_CLONE_THREAD = 0x10000
_AF_UNIX, _AF_INET, _AF_INET6 = 1, 2, 10
_SOCK_STREAM, _SOCK_DGRAM = 1, 2
_IOCTLS = 0x5401, 0x541B, 0x5421, 0x5450, 0x5451  # TCGETS, FIONREAD, FIONBIO, FIO(N)CLEX
_FCNTLS = 0, 1, 2, 3, 4, 5, 6, 7, 1030  # duplicating, flags and locks, but not F_SETOWN
_HARMFUL_ADVICE = 100, 101  # MADV_HWPOISON and MADV_SOFT_OFFLINE: root could retire real memory
_FLAGS_ARGUMENT = {"open": 1, "openat": 2}


def ruleset(access: Access, binaries: str = "") -> Ruleset:
    """The Landlock rules for this access. Raises OSError where the kernel has no Landlock."""
    rules = Ruleset(
        handled_net=AccessNet.BIND_TCP if access.network else None,
        scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET,
    )
    for path in access.readable():
        rules.allow_path(path, _READ if os.path.isdir(path) else AccessFS.READ_FILE)
    rules.allow_path(os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE)
    for folder in access.real_folders():
        rules.allow_path(folder, _READ | _WRITE)
    if binaries:
        rules.allow_path(binaries, AccessFS.READ_FILE | AccessFS.EXECUTE)
    return rules


@cache
def system_call_filter(folders: bool, network: bool, executes: bool = False) -> bytes:
    """The seccomp program, which refuses every call that is not listed here."""
    calls = Filter(default=Action.ERRNO | errno.EPERM)
    for advice in _HARMFUL_ADVICE:
        calls.errno("madvise", errno.EPERM, args=[_bits(2, 0xFFFFFFFF, advice)])
    wanted = ALWAYS, WITH_FOLDER * folders, WITH_NETWORK * network, WITH_BINARY * executes
    for name in filter(_exists, " ".join(wanted).split()):
        calls.allow(name)
    for name in filter(_exists, _FLAGS_ARGUMENT):
        # Before Landlock ABI 3, O_TRUNC without a write mode empties a file granted for reading.
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            truncates = _bits(_FLAGS_ARGUMENT[name], os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC | mode)
            calls.errno(name, errno.EACCES, args=[truncates])
        calls.allow(name)
    calls.errno("clone3", errno.ENOSYS)  # libc then uses clone, whose flags a filter can see
    calls.allow("clone", args=[_bits(0, _CLONE_THREAD, _CLONE_THREAD)])
    calls.allow("prlimit64", args={2: 0})
    calls.allow("socketpair", args=[ArgCmp(0, CmpOp.EQ, _AF_UNIX), _bits(1, 0xF, _SOCK_STREAM)])
    for name, requests in (("ioctl", _IOCTLS), ("fcntl", _FCNTLS)):
        for request in requests:
            calls.allow(name, args={1: request})
    for family in (_AF_INET, _AF_INET6) if network else ():
        for kind in (_SOCK_STREAM, _SOCK_DGRAM):
            calls.allow("socket", args=[ArgCmp(0, CmpOp.EQ, family), _bits(1, 0xF, kind)])
    return calls.program


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask=mask)


def _exists(name: str) -> bool:
    try:
        syscall_nr(name)
    except (KeyError, ValueError):
        return False
    return True
