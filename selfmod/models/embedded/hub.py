"""Which files of the Hugging Face hub make a model. Runs in the fetcher's process."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError

from selfmod.errors import SetupError

READY = {
    "HuggingFaceTB/SmolLM3-3B": ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf"),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
    ),
}
NOT_SERVED = (401, 403, 404)
_QUANTISATIONS = ("q4_k_m", "q4_0", "q4", "q5", "q6", "q8")
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TEMPLATE = "chat_template.jinja"
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")


@dataclass(frozen=True)
class HubFile:
    repo: str
    name: str
    revision: str
    size: int
    cached: Path | None = None  # a copy that another program left in the hub's cache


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
    whole = [
        name
        for name in names
        if name.endswith(".gguf") and not re.search(r"mmproj|imatrix|-\d+-of-\d+", name)
    ]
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
