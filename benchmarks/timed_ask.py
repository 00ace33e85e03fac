"""`selfmod ask` for local.py, with a last line of JSON on where an embedded model's time went."""

import json
import runpy
import sys
import time
from collections import Counter
from typing import Any

from selfmod.models.embedded.saved_prompts import SavedPrompts
from selfmod.models.embedded.server import Server

spent: Counter[str] = Counter()
untimed_stream = Server.stream


def count_as(part: str, owner: type, *methods: str) -> None:
    def timed(method: Any) -> Any:
        def call(*arguments: object) -> object:
            began = time.time()
            spent.setdefault("start", began)  # the moment at which the start ended
            result = method(*arguments)
            spent[part] += time.time() - began
            return result

        return call

    for name in methods:
        setattr(owner, name, timed(getattr(owner, name)))


def stream(*arguments: Any) -> Any:
    for event in untimed_stream(*arguments):
        if event.get("stop"):
            timings = event["timings"]
            spent["read"] += timings["prompt_ms"] / 1000
            spent["write"] += timings["predicted_ms"] / 1000
            spent["tokens read"] += timings["prompt_n"]
            spent["tokens written"] += timings["predicted_n"] * bool(event["tokens_predicted"] > 1)
        yield event


if __name__ == "__main__":
    count_as("load", Server, "wait_until_loaded")
    count_as("restore", SavedPrompts, "restore", "restore_latest", "restore_private")
    count_as("save", SavedPrompts, "save", "save_private")
    Server.stream = stream
    sys.argv.insert(1, "ask")
    try:
        runpy.run_module("selfmod", run_name="__main__")
    finally:
        print(json.dumps(spent))
