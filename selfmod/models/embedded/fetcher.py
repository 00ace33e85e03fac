"""The child process that downloads a model from the Hugging Face hub and converts it.

All work happens under a lock, in a folder beside the model's file, and the file appears by a
rename. So this process may be killed at any moment, and the next one clears up after it.
"""

import fcntl
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)

from selfmod.errors import SetupError
from selfmod.models.embedded.child import Send, serve_parent
from selfmod.models.embedded.convert import convert, describe_model
from selfmod.models.embedded.weights import DownloadPlan, FetchSettings, in_units
from selfmod.models.interface import ModelError, Progress

READY = {  # a GGUF file to take in place of converting the repository
    "HuggingFaceTB/SmolLM3-3B": ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf"),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
    ),
}
NOT_SERVED = (401, 403, 404)
_QUANTISATIONS = ("q4_k_m", "q4_0", "q4", "q5", "q6", "q8")
# Parts of a model, and the projectors and draft models that are published beside it.
_NO_MODEL = re.compile(r"mmproj|imatrix|-\d+-of-\d+|(^|/)(mtp|eagle3|dflash|dspark)-")
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")

_CONVERTED_SHARE = 0.55  # of the safetensors' size, at most


@dataclass(frozen=True)
class HubFile:
    """A file on the hub, at one revision."""

    repo: str
    name: str
    revision: str
    size: int
    cached: Path | None = None  # a copy that another program left in the hub's cache


def main(settings: FetchSettings, send: Send) -> None:
    repo, target = settings.repo, Path(settings.file)
    host = urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]
    try:
        if settings.plan_only:
            files = choose_files(repo)
            send(DownloadPlan(_missing_bytes(files, target), len(files) > 1, host))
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


def _fetch_once(repo: str, target: Path, send: Send) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            send(Progress(f"Waiting for another selfmod to fetch {repo}"))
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
    missing = _missing_bytes(files, target)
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
            send(progress)
    elif files[0].cached:
        result.symlink_to(files[0].cached.resolve())
    else:
        result = paths[files[0].name]
    with result.open("rb") as written:
        os.fsync(written.fileno())
    result.replace(target)


def _download(file: HubFile, work: Path, before: Progress, send: Send) -> Path:
    """Download one file. Progress is read off the disk, which works however the library does it."""

    def report(size: int) -> None:
        send(replace(before, done=before.done + min(size, file.size)))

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


def _missing_bytes(files: list[HubFile], target: Path) -> int:
    return sum(file.size for file in files if _copy_of(file, target) is None)


def _copy_of(file: HubFile, target: Path) -> Path | None:
    """The file on this disk, from the hub's cache or from an interrupted fetch."""
    earlier = _work_folder(target) / file.revision / file.name
    return file.cached or (earlier if earlier.is_file() else None)


def _work_folder(target: Path) -> Path:
    return target.with_suffix(".download")


def choose_files(repo: str) -> list[HubFile]:
    """One GGUF file, or else the files to convert, with the weights last."""
    if files := _cached_snapshot(repo):
        return files
    if repo in READY:
        try:
            return [_describe(*READY[repo])]
        except HfHubHTTPError as error:
            # A passing failure is no reason for a download three times the size.
            if error.response.status_code not in NOT_SERVED:
                raise
    names = sorted(hub.list_repo_files(repo))
    if gguf := _best_gguf(names):
        return [_describe(repo, gguf)]
    if not (sources := _sources(names)):
        raise SetupError(
            f"{repo} has neither a single-file GGUF nor safetensors with a tokenizer.json; "
            "name a repository that has."
        )
    return [_describe(repo, name) for name in sources]


def _best_gguf(names: list[str]) -> str | None:
    whole = [name for name in names if name.endswith(".gguf") and not _NO_MODEL.search(name)]
    preferred = [name for wanted in _QUANTISATIONS for name in whole if wanted in name.lower()]
    return next(iter(preferred or whole), None)


def _sources(names: list[str]) -> list[str]:
    weights = [name for name in names if _WEIGHTS.fullmatch(name)]
    if not weights or not set(_NEEDED) <= set(names):
        return []
    return [name for name in (*_NEEDED, _TEMPLATE) if name in names] + weights


def _describe(repo: str, name: str) -> HubFile:
    facts = hub.get_hf_file_metadata(hub.hf_hub_url(repo, name))
    revision = facts.commit_hash or "main"
    cached = hub.try_to_load_from_cache(repo, name, revision=revision)
    copy = Path(cached) if isinstance(cached, str) else None
    return HubFile(repo, name, revision, facts.size or 0, copy)


def _cached_snapshot(repo: str) -> list[HubFile]:
    """The files to convert if all are in the hub's cache, so that no network is needed."""
    config = hub.try_to_load_from_cache(repo, "config.json")
    if not isinstance(config, str):
        return []
    folder = Path(config).parent
    names = _sources(sorted(file.name for file in folder.iterdir() if file.is_file()))
    if not names:
        return []
    shards = [name for name in names if _WEIGHTS.fullmatch(name)]
    expected = re.search(r"-of-(\d+)", shards[-1])
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    has_template = _TEMPLATE in names or "chat_template" in settings
    if not has_template or len(shards) != (int(expected[1]) if expected else 1):
        return []
    return [
        HubFile(repo, name, folder.name, (folder / name).stat().st_size, folder / name)
        for name in names
    ]


if __name__ == "__main__":
    serve_parent(main, FetchSettings)
