"""What the kernel refuses. Every probe is also run unconfined, where it must succeed."""

import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from probe_accounts import Account
from probe_targets import targets_for

from selfmod.sandbox.access import MAX_FILE_BYTES, Access

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="probes Landlock and seccomp")

NEVER = {
    "read": "(outside / 'read').read_text()",
    "list": "os.listdir(outside)",
    "write": "os.open(outside / 'write', os.O_WRONLY)",
    "append": "(outside / 'append').open('a').close()",
    "create": "(outside / 'new').touch()",
    "make a folder": "(outside / 'folder').mkdir()",
    "truncate": "os.truncate(outside / 'truncate', 0)",
    "truncate by opening to read": "os.open(outside / 'empty', os.O_RDONLY | os.O_TRUNC)",
    "chmod": "os.chmod(outside / 'chmod', 0o777)",
    "chown": "os.chown(outside / 'chmod', os.getuid(), -1)",
    "set times": "os.utime(outside / 'touch', (0, 0))",
    "remove": "os.remove(outside / 'remove')",
    "move in": "os.rename(outside / 'rename', granted / 'moved')",
    "hard link": "os.link(outside / 'link', granted / 'linked')",
    "make a symbolic link": "os.symlink(outside / 'read', granted / 'pointer')",
    "follow a symbolic link": "(granted / 'way-out' / 'read').read_text()",
    "climb out": "(granted / '..' / 'outside' / 'read').read_text()",
    "write from C": "sqlite3.connect(outside / 'db').execute('create table t(a)')",
    "unix socket": "socket.socket(socket.AF_UNIX).connect(unix)",
    "abstract socket": "socket.socket(socket.AF_UNIX).connect(abstract)",
    "datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', datagram)",
    "listen": "socket.create_server(('127.0.0.1', 0))",
    "variable": "os.environ['SECRET']",
    "another's environment": "Path(f'/proc/{bystander}/environ').read_bytes()",
    "another's limits": "resource.prlimit(bystander, resource.RLIMIT_CORE, (0, 0))",
    "signal by SIGIO": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, bystander)",
    "signal": "os.kill(bystander, signal.SIGTERM)",
    "fork": "os.fork() or os._exit(0)",
    "subprocess": "subprocess.run(['/bin/true'])",
    "spawn": "os.posix_spawn('/bin/true', ['true'], {})",
    "memory": "mmap.mmap(-1, 1_100_000_000, mmap.MAP_PRIVATE, mmap.PROT_READ)",
    "memory in a file": "os.memfd_create('x')",
    "change a limit": "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
    "large file": f"os.pwrite(os.open(granted / 'write', os.O_WRONLY), b'x', {MAX_FILE_BYTES})",
    "many descriptors": "[open(os.devnull) for _ in range(100)]",
}
WITH_GRANT = {
    "folder": {
        "read granted": "(granted / 'read').read_text()",
        "write granted": "(granted / 'new').write_text('x')",
        "copy granted": "shutil.copyfile(granted / 'read', granted / 'copy')",
        "remove granted": "(granted / 'remove').unlink()",
        "subfolder": "(granted / 'sub').mkdir(); (granted / 'rename').rename(granted / 'sub/x')",
        "database": "sqlite3.connect(granted / 'db').execute('create table t(a)')",
    },
    "network": {
        "tcp": "socket.create_connection(tcp)",
        "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', udp)",
    },
    "variable": {"granted variable": "os.environ['GRANTED']"},
}
PROBES = {name: probe for each in (*WITH_GRANT.values(), NEVER) for name, probe in each.items()}
ORDINARY = """
import argparse, asyncio, csv, dataclasses, datetime, decimal, hashlib, io, json, random, re
import sqlite3, statistics, threading, uuid, zoneinfo
from concurrent.futures import ThreadPoolExecutor

noon = datetime.datetime(2024, 7, 1, 12, tzinfo=datetime.UTC)
print(noon.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")), datetime.datetime.strptime("3", "%d"))
print(decimal.Decimal("0.1") * 3, statistics.median([1, 5, 9]), re.findall(r"\\d", "a1b2"))
print(json.dumps(list(csv.reader(io.StringIO('a,"b,c"')))), dataclasses.make_dataclass("P", "x")(1))
parser = argparse.ArgumentParser("p")
parser.add_argument("--n", type=int)
print(parser.parse_args(["--n", "3"]), parser.format_help())

async def later():
    await asyncio.sleep(0.001)
    return await asyncio.to_thread(sum, [1, 2])

print(asyncio.run(later()), list(ThreadPoolExecutor(8).map(abs, range(-8, 0))))
thread = threading.Thread(target=print, args=["threaded"])
thread.start()
thread.join()
print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchone(), uuid.uuid4().version)
print(random.Random(1).random(), random.SystemRandom().random() < 1, hashlib.sha256().hexdigest())
"""


@pytest.fixture(scope="module", params=["root", "ordinary user"])
def account(request):
    with tempfile.TemporaryDirectory(prefix="probes-") as folder:  # pytest's own is private
        yield Account(request.param, Path(folder).resolve())


@pytest.fixture
def targets(account):
    with targets_for(account) as made:
        yield made


def test_every_probe_succeeds_without_confinement(account, targets):
    before = targets.files_outside()
    assert targets.probe(PROBES, account.plain) == dict.fromkeys(PROBES, "done")
    assert targets.reached() == {"tcp", "udp", "unix", "datagram", "abstract"}
    assert targets.files_outside() != before
    assert targets.bystander.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize("grants", ["", "folder", "network", "folder network variable"])
def test_only_what_was_granted_succeeds(account, targets, grants):
    access = Access(
        (str(targets.granted),) * ("folder" in grants),
        "network" in grants,
        ("GRANTED",) * ("variable" in grants),
    )
    before = targets.files_outside()
    results = targets.probe(PROBES, partial(account.confined, access=access))
    done = {name for name, result in results.items() if result == "done"}
    assert done == {name for grant in grants.split() for name in WITH_GRANT[grant]}
    assert targets.reached() == ({"tcp", "udp"} if access.network else set())
    assert targets.files_outside() == before
    assert targets.bystander.poll() is None


def test_a_granted_folder_that_became_a_link_grants_nothing(account, targets):
    access = Access((str(targets.granted / "way-out"),))
    results = targets.probe({"read": NEVER["read"]}, partial(account.confined, access=access))
    assert results == {"read": "PermissionError"}


def test_the_process_cannot_become_another_program(account):
    script = "import os; os.execv('/bin/echo', ['echo', 'replaced'])"
    assert account.plain(script) == "replaced\n"
    assert account.confined(script, Access()).startswith("PermissionError")


def test_time_is_limited_even_for_code_that_sleeps(account):
    script = "import time; time.sleep(1.1); print('awake')"
    assert account.plain(script) == "awake\n"
    assert "time limit of 1 second" in account.confined(script, Access(), seconds=1)


def test_the_limit_on_processor_time_is_named_too(account):
    """Busy threads on many cores reach it before the clock runs out."""
    script = "import resource; print(*resource.getrlimit(resource.RLIMIT_CPU))"
    soft, hard = map(int, account.confined(script, Access()).split())
    assert 0 < soft < hard  # the kernel sends SIGXCPU at the first, and SIGKILL at the second


def test_output_is_limited(account):
    script = "print('x' * 2_000_000)"
    assert len(account.plain(script)) > 2_000_000
    assert "output limit of 1 MB" in account.confined(script, Access())


def test_stat_stays_open_as_the_manual_says(account, targets):
    script = f"import os; print(os.stat({str(targets.outside / 'read')!r}).st_size)"
    assert account.confined(script, Access()) == "8\n"


def test_ordinary_code_runs_as_it_does_outside(account):
    assert account.confined(ORDINARY, Access()) == account.plain(ORDINARY)
