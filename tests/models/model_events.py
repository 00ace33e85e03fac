"""Driving a back end from a test."""

import os
import subprocess
import time

from selfmod.models.interface import Message, Notice, Prompt, Text


def chat(*texts, system="You keep lists.", fixed=0):
    roles = ("user", "assistant")
    return Prompt(system, tuple(Message(roles[n % 2], t) for n, t in enumerate(texts)), fixed)


def finish(model, prompt=None):
    """The events of one reply, and its completion."""
    events, reply = [], model.complete(prompt or chat("add eggs"))
    while True:
        try:
            events.append(next(reply))
        except StopIteration as end:
            return events, end.value


def first_text(reply):
    return next(event.text for event in reply if isinstance(event, Text))


def streamed(events):
    return "".join(event.text for event in events if isinstance(event, Text))


def notices(events):
    return [event for event in events if isinstance(event, Notice)]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def alive(pid):
    """A zombie is dead: in a container, nothing may be there to reap it."""
    if os.path.isdir("/proc/self"):
        try:
            with open(f"/proc/{pid}/stat") as file:
                return file.read().rpartition(")")[2].split()[0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and b"Z" not in state
