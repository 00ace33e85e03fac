import os
import signal
from pathlib import Path

import pytest
from harness import BASE, Chat

# Found before any test moves HOME, so that model downloads outlive the scratch homes.
REAL_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HUB_HOME = os.environ.get("HF_HOME") or str(REAL_CACHE / "huggingface")
SCRUBBED = ("ANTHROPIC_", "SELFMOD_", "XDG_", "GIT_", "NO_COLOR", "FORCE_COLOR", "EDITOR", "VISUAL")
SCRUBBED += ("GITHUB_", "GH_", "GITEA_", "TEMPORAL_", "WATCHFILES_", "OPENAI_")

# A run in the background ignores Ctrl-C, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a process or a disk."""
    return os.cpu_count() + 1


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the user's keys, settings or programs, or can reach the real API."""
    scratch = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(SCRUBBED):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setenv("HF_HOME", HUB_HOME)
    monkeypatch.setenv("SELFMOD_RUNS", str(scratch / "runs"))
    monkeypatch.setenv("SELFMOD_RECALL", "words")  # or a folded program would start a download
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    return scratch


@pytest.fixture
def chat_with(tmp_path):
    def start(source=BASE, **options):
        return Chat(tmp_path / "memory" / "program.py", source, **options)

    return start


@pytest.fixture
def chat(chat_with):
    return chat_with()


@pytest.fixture
def program(chat):
    return chat.path
