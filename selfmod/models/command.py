"""`cmd:COMMAND`: the prompt goes to a program's stdin and the reply comes from its stdout."""

import codecs
import os
import selectors
import shlex
import shutil
import subprocess
import time
from collections.abc import Generator
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.interface import (
    ASSUMED_WINDOW,
    Completion,
    Model,
    ModelError,
    ModelEvent,
    Progress,
    Prompt,
    ReplyText,
    Usage,
    encodable,
    estimate_tokens,
    model_info,
    prompt_tokens,
)
from selfmod.models.prices import BilledTokens
from selfmod.storage import user_umask
from selfmod.subprocesses import kill_group
from selfmod.text import one_line

TIME_LIMIT = 600.0
_CHUNK = 65_536
_STDERR_TAIL = 600
_WAYS_BACK = frozenset(
    {"OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"}
)


@dataclass(frozen=True)
class WorkingFolder:
    """A folder to run a command in, in place of the current one. It may be a copy of `original`."""

    path: Path
    original: Path | None = None

    def words(self, words: list[str]) -> list[str]:
        """The command, with its relative paths made to mean there what they mean here."""
        program = shutil.which(words[0]) or words[0]
        program = os.path.abspath(program) if "/" in program else program
        parts = (word.partition("=") if word[:1] == "-" else ("", "", word) for word in words[1:])
        return [program, *(flag + equals + self._path(rest) for flag, equals, rest in parts)]

    def _path(self, word: str) -> str:
        is_path = os.path.isfile(word) or ("/" in word and os.path.isdir(word))
        if not is_path or os.path.isabs(word) or os.path.normpath(word) == ".":
            return word
        real = Path(word).resolve()
        if self.original and real.is_relative_to(self.original):
            copied = self.path / real.relative_to(self.original)
            if copied.exists():  # the command may write to what it is given
                return str(copied)
        return os.path.abspath(word)

    def environment(self, words: list[str]) -> dict[str, str]:
        """This process's environment, less what would lead git or a shell back here."""
        kept = {name: value for name, value in os.environ.items() if name not in _WAYS_BACK}
        modules = (word.partition(".")[0] for flag, word in pairwise(words) if flag == "-m")
        if any(os.path.isdir(name) or os.path.isfile(f"{name}.py") for name in modules):
            kept["PYTHONPATH"] = os.pathsep.join(filter(None, [".", kept.get("PYTHONPATH")]))
        if "PYTHONPATH" in kept:
            folders = map(os.path.abspath, kept["PYTHONPATH"].split(os.pathsep))
            kept["PYTHONPATH"] = os.pathsep.join(folders)
        return kept | {"PWD": str(self.path), "GIT_CEILING_DIRECTORIES": str(self.path.parent)}


class CommandModel(Model):
    """A command of the user's, run with no shell, once for each prompt."""

    def __init__(self, command: str, window: int | None) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise SetupError(
                f"The command after `cmd:` cannot be split into words ({error}); mend its quotes."
            ) from error
        if not self._words:
            raise SetupError("`cmd:` needs a command after it, as in `--model cmd:./api.sh`.")
        self._words[0] = os.path.expanduser(self._words[0])
        self._folder: WorkingFolder | None = None
        # The name goes into commits, and arguments may hold a key.
        program = os.path.basename(self._words[0])
        self.info = model_info(
            f"cmd:{program}",
            f"the command {program}",
            stays_local=False,
            window=window or ASSUMED_WINDOW,
        )

    def working_in(self, folder: WorkingFolder) -> "CommandModel":
        """The same model, with its command run in that folder."""
        model = copy(self)
        model._words, model._folder = folder.words(self._words), folder
        return model

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        reply = ReplyText()
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            with closing(_run(self._words, _plain_text(prompt).encode(), self._folder)) as output:
                for chunk in output:
                    if piece := decoder.decode(chunk):
                        yield reply.add(piece)
                    elif not chunk:  # a chance for the caller to give up
                        yield Progress("Waiting for the model")
                    if reply.overflowed:
                        return reply.too_long(self._usage(prompt, reply.text))
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            raise ModelError(
                f"The model command {self._words[0]} printed bytes that are not UTF-8; "
                "make it print UTF-8 text."
            ) from error
        return Completion(reply.text, "complete", self._usage(prompt, reply.text))

    def _usage(self, prompt: Prompt, reply: str) -> Usage:
        tokens = BilledTokens(fresh=prompt_tokens(prompt), output=estimate_tokens(reply))
        return Usage(tokens.prompt, 0, tokens.output, self.info.cost(tokens), estimated=True)


def _plain_text(prompt: Prompt) -> str:
    """The prompt as text. Nothing follows the last message, so a chat's text only grows."""
    parts = [("system", prompt.system)]
    parts += [(message.role, message.full_text) for message in prompt.messages]
    return encodable("\n".join(f"[{role}]\n{text}\n" for role, text in parts))


def _run(
    words: list[str], stdin: bytes, folder: WorkingFolder | None
) -> Generator[bytes, None, None]:
    """Yield what the command prints, and empty chunks while it is silent."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            words,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=folder.path if folder else None,
            env=folder.environment(words) if folder else None,
            start_new_session=True,
            umask=user_umask(),
        )
    except OSError as error:
        if folder and not folder.path.is_dir():
            raise ModelError(f"The model command {words[0]} removed its folder.") from error
        raise SetupError(
            f"Cannot run the model command {words[0]} ({error.strerror}); "
            "check its path, its #! line and that it is executable."
        ) from error
    deadline = time.monotonic() + TIME_LIMIT
    with process:
        try:
            stderr = yield from _exchange(process, stdin, deadline)
            status = process.wait(deadline - time.monotonic())
        except BaseException as error:
            kill_group(process)
            process.wait()
            if isinstance(error, subprocess.TimeoutExpired):
                raise ModelError(
                    f"The model command {words[0]} was stopped after {TIME_LIMIT:g} s; "
                    "check that it ends once it has printed its reply."
                ) from error
            raise
    if status != 0:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        said = one_line(stderr.decode("utf-8", "replace"))
        raise ModelError(
            f"The model command {words[0]} {ending}"
            + (f": {said}" if said else " and printed no error; try it by hand.")
        )


def _exchange(
    process: subprocess.Popen[bytes], stdin: bytes, deadline: float
) -> Generator[bytes, None, bytes]:
    """Feed stdin and yield stdout, whichever is ready. Returns the tail of stderr."""
    assert process.stdin and process.stdout and process.stderr
    unsent, stderr = memoryview(stdin), b""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ)
        pipes.register(process.stderr, selectors.EVENT_READ)
        while pipes.get_map():
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, TIME_LIMIT)
            exited = process.poll() is not None
            ready = pipes.select(0.2)
            if exited and not ready:
                break  # something it left running in the background holds the pipes open
            if not ready:
                yield b""
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    unsent = _send(key.fd, unsent)
                    if not unsent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif not (chunk := os.read(key.fd, _CHUNK)):
                    pipes.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    yield chunk
                else:
                    stderr = (stderr + chunk)[-_STDERR_TAIL:]
    return stderr


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    """Write what the pipe takes, and return the rest."""
    try:
        return unsent[os.write(descriptor, unsent[:_CHUNK]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]
