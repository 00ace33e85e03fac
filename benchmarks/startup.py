"""How soon --help ends, and how soon the chat takes input."""

import os
import sys
import time
from statistics import median

import bench
import pexpect

ROUNDS = 9


def until_prompt() -> float:
    start = time.perf_counter()
    chat = pexpect.spawn(bench.SELFMOD[0], bench.SELFMOD[1:], env=os.environ | {"TERM": "xterm"})
    chat.expect_exact("\x1b[?2004h")  # the prompt has turned bracketed paste on
    chat.expect_exact(">")
    took = time.perf_counter() - start
    chat.close(force=True)
    return took


if __name__ == "__main__":
    with bench.scratch():
        first = until_prompt()
        bare = median(bench.seconds(bench.run, sys.executable, "-c", "") for _ in range(ROUNDS))
        helped = median(bench.seconds(bench.run, *bench.SELFMOD, "--help") for _ in range(ROUNDS))
        chat = median(until_prompt() for _ in range(ROUNDS))
    print(f"bare python {bare:.3f} s")
    print(f"--help {helped:.3f} s, {helped / bare:.1f}x ({bench.verdict(helped <= 0.25)})")
    print(f"chat prompt {chat:.3f} s, {chat / bare:.1f}x ({bench.verdict(chat <= 0.8)})")
    print(f"the very first chat, which makes the program: {first:.3f} s")
