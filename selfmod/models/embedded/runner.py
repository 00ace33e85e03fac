"""The child process that runs llama.cpp's server."""

import math
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import xllamacpp

from selfmod.models.embedded.child import Send, serve_parent
from selfmod.models.embedded.server import Listening, RunnerSettings

# Progress is reported, and a cancelled request noticed, only between batches.
BATCH_TOKENS = 64


def main(settings: RunnerSettings, send: Send) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = settings.model
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings.key]
    params.ui = False
    params.endpoint_slots = False
    params.offline = True
    params.slot_save_path = settings.prompts
    params.n_ctx = settings.window
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = BATCH_TOKENS
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.fit_params = False
    params.warmup = False
    params.verbosity = 1
    if sys.platform != "darwin":  # on a CPU, it slows the short reads and writes of a chat
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    cores = _usable_cores()
    params.cpuparams_batch.n_threads = cores
    # Writing is bound by memory, where hyperthreads and efficiency cores only get in the way.
    params.cpuparams.n_threads = max(min(cores, 4), cores // 2)
    server = xllamacpp.Server(params)
    send(Listening(server.listening_address, xllamacpp.__version__))
    threading.Event().wait()


def _usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's share may be less than the cores it sees
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return min(cores, 16)


if __name__ == "__main__":
    serve_parent(main, RunnerSettings)
