"""Building a Go program, which runs none of it and fetches nothing, and running it confined."""

import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from selfmod.errors import BadReply, SetupError
from selfmod.paths import go_cache_folder
from selfmod.sandbox import binary
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import Task, run_confined
from selfmod.source.syntax.commands import ToolCall
from selfmod.storage import PRIVATE_UMASK
from selfmod.subprocesses import environment_without_keys
from selfmod.text import shorten

BUILD_SECONDS = 300
# Go's runtime reserves over 1 GB of addresses that it does not use.
_LIMITS = Limits(seconds=10, memory_bytes=2_500_000_000, report_bytes=1_000_000)
_OFFLINE = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOSUMDB": "off", "GOVCS": "*:off"}
_PLAIN = {"CGO_ENABLED": "0", "GOENV": "off", "GOWORK": "off", "GO111MODULE": "on"}


@cache
def _go_root(command: str) -> str:
    """Where the toolchain is. A version manager's `go` needs the user's environment to tell."""
    done = subprocess.run(
        [command, "env", "GOROOT"],
        env=environment_without_keys() | _OFFLINE,
        capture_output=True,
        text=True,
        cwd="/",
    )
    if done.returncode:
        raise SetupError(f"{command} does not run: {done.stderr.strip()}")
    return done.stdout.strip()


def build(text: str) -> bytes:
    """The executable. Raises BadReply if it does not compile, and SetupError without Go."""
    command = shutil.which("go")
    if command is None:
        raise SetupError(
            "A Go program needs the Go toolchain, and `go` is not on the PATH. "
            "Install it from https://go.dev/dl, or with your package manager."
        )
    root = _go_root(command)
    with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
        Path(folder, "program.go").write_text(text, encoding="utf-8")
        places = {
            "GOROOT": root,
            "GOCACHE": str(go_cache_folder()),
            "GOPATH": f"{folder}/path",
            "GOTMPDIR": folder,
        }
        try:
            done = subprocess.run(
                [f"{root}/bin/go", "build", "-trimpath", "-o", "program", "program.go"],
                cwd=folder,
                env=places | _OFFLINE | _PLAIN,
                capture_output=True,
                timeout=BUILD_SECONDS,
                umask=PRIVATE_UMASK,  # the cache holds the program's data
            )
        except subprocess.TimeoutExpired:
            raise BadReply(f"`go build` ran past its limit of {BUILD_SECONDS} seconds.") from None
        if done.returncode:
            raise BadReply(_explain(done.stderr.decode(errors="replace")))
        return Path(folder, "program").read_bytes()


def _explain(errors: str) -> str:
    """The compiler's errors, worded for the model."""
    lines = [line.removeprefix("./") for line in errors.splitlines() if not line.startswith("# ")]
    is_foreign = "no required module" in errors or "build constraints" in errors
    hint = "\nOnly Go's standard library is available, without cgo." * is_foreign
    return shorten("\n".join(["`go build` fails:", *lines]), 1_500) + hint


def run(built: bytes, call: ToolCall, may_be_unconfined: bool) -> str:
    """What the command prints. Raises BadReply if it fails or is stopped."""
    files = {binary.PROGRAM: built, binary.WORDS: json.dumps([call.name, *call.arguments]).encode()}
    result = run_confined(
        Task(binary.__name__, files, _LIMITS, Access(), may_be_unconfined, executes=True)
    )
    if result.unconfined and not may_be_unconfined:
        raise BadReply(f"Confinement has stopped working: {result.unconfined}.")
    if result.stopped:
        raise BadReply(f"The run was stopped: {result.stopped}.")
    if result.status and "out of memory" in result.output:
        raise BadReply("The run was stopped: it went past the memory limit of about 1,000 MB.")
    if result.status:
        said = shorten(result.output.strip(), 800)
        raise BadReply(f"`{call}` ended with status {result.status}. {said}".strip())
    return result.output
