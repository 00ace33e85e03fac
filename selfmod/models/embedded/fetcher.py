"""The child process that downloads a model and converts it.

All work happens under a lock, in a folder beside the model's file, and the file appears by a
rename. So this process may be killed at any moment, and the next one clears up after it.
"""

import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)

from selfmod.errors import SetupError
from selfmod.models.embedded.child import Json, Send, serve_parent
from selfmod.models.embedded.convert import convert, describe_model
from selfmod.models.embedded.hub import NOT_SERVED, HubFile, choose_files
from selfmod.models.embedded.weights import in_units
from selfmod.models.interface import ModelError, Progress

_CONVERTED_SHARE = 0.55  # of the safetensors' size, at most


def main(settings: Json, send: Send) -> None:
    repo, target = settings["repo"], Path(settings["file"])
    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    try:
        if settings["plan"]:
            files = choose_files(repo)
            size = sum(file.size for file in files if _copy_of(file, target) is None)
            send({"bytes": size, "converts": len(files) > 1, "host": host})
        else:
            _fetch_once(repo, target, send)
    except HFValidationError:
        raise SetupError(f"{repo} is not a valid repository name; check its spelling.") from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        if status in NOT_SERVED:
            raise SetupError(
                f"{host} does not serve {repo} (HTTP {status}); "
                "check the name, and set HF_TOKEN if the model is gated."
            ) from None
        raise ModelError(f"{host} failed with HTTP {status}; try again later.") from None
    except (httpx2.HTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled):
        raise ModelError(
            f"Cannot download {repo} from {host}; check the network, "
            "and that HF_HUB_OFFLINE is not set."
        ) from None
    except OSError as error:
        raise ModelError(
            f"Cannot store {repo} in {target.parent} ({error.strerror or error}); "
            "try again, or set HF_HOME to a writable folder with room."
        ) from None
    send({"finished": True})


def _fetch_once(repo: str, target: Path, send: Send) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            send(asdict(Progress(f"Waiting for another selfmod to fetch {repo}")))
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.is_file():
            _fetch(repo, target, send)
        shutil.rmtree(_work_folder(target), ignore_errors=True)


def _fetch(repo: str, target: Path, send: Send) -> None:
    work = _work_folder(target)
    work.mkdir(exist_ok=True)
    for leftover in list(work.rglob("*.incomplete")):
        leftover.unlink()
    files = choose_files(repo)
    converts = len(files) > 1
    missing = sum(file.size for file in files if _copy_of(file, target) is None)
    output = int(sum(file.size for file in files) * _CONVERTED_SHARE) if converts else 0
    if missing + output > (free := shutil.disk_usage(work).free):
        raise SetupError(
            f"{repo} needs {in_units(missing + output)} in {target.parent}, which has "
            f"{in_units(free)} free; make room, or set HF_HOME to a folder on a larger disk."
        )
    paths: dict[str, Path] = {}
    done = 0
    for file in files:
        if file.name.endswith(".safetensors"):
            describe_model(repo, paths)  # refuse what cannot be converted before the large files
        if (path := _copy_of(file, target)) is None:
            path = _download(file, work, Progress(f"Downloading {repo}", done, missing, True), send)
            done += file.size
        paths[file.name] = path
    result = work / "model.incomplete"
    if converts:
        for progress in convert(repo, paths, result):
            send(asdict(progress))
    elif files[0].cached:
        result.symlink_to(files[0].cached.resolve())
    else:
        result = paths[files[0].name]
    with result.open("rb") as written:
        os.fsync(written.fileno())
    result.replace(target)


def _download(file: HubFile, work: Path, before: Progress, send: Send) -> Path:
    """Progress is read off the disk, which works whichever way the library downloads."""

    def report(size: int) -> None:
        send({**asdict(before), "done": before.done + min(size, file.size)})

    report(0)
    folder = work / file.revision
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(
            lambda: hf_hub_download(file.repo, file.name, revision=file.revision, local_dir=folder)
        )
        while not wait([job], 0.25).done:
            report(_partial_size(folder))
    path = Path(job.result())
    report(file.size)
    return path


def _partial_size(folder: Path) -> int:
    try:
        return sum(part.stat().st_size for part in folder.rglob("*.incomplete"))
    except FileNotFoundError:  # it has just been completed; the caller caps this
        return 1 << 62


def _copy_of(file: HubFile, target: Path) -> Path | None:
    earlier = _work_folder(target) / file.revision / file.name
    return file.cached or (earlier if earlier.is_file() else None)


def _work_folder(target: Path) -> Path:
    return target.with_suffix(".download")


if __name__ == "__main__":
    serve_parent(main)
