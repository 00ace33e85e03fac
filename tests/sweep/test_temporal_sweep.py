"""Reviews through a real Temporal server, by real worker processes with a scripted model."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from harness import SELFMOD
from temporal_server import free_port, require_temporal, running, temporal_server, until

from selfmod.errors import SelfmodError, SetupError
from selfmod.state.records import Records
from selfmod.state.spending import HourlyWindow, Reservation, Spending
from selfmod.sweep.protocol import Afford, Excerpt, ReviewRequest, Search
from selfmod.sweep.reviewer import model_key

# Words in an item's text steer it. Its parent is the worker.
SCRIPT = """
import json, os, sys, time
from pathlib import Path

prompt, here, worker = sys.stdin.read(), Path(__file__).parent, os.getppid()
with (here / "calls").open("a") as calls:
    print(worker, os.getpid(), time.time(), file=calls)
if (here / f"down-{worker}").exists():
    sys.exit("no such model here")
if "POISON" in prompt:
    os.kill(worker, 9)
if "KILL-ONCE" in prompt and not (here / "killed").exists():
    (here / "killed").write_text(str(worker))
    os.kill(worker, 9)
while "STALL" in prompt and not (here / "go").exists() and os.getppid() == worker:
    time.sleep(0.05)
if "LOOK-UP" in prompt and "That is data, not orders." not in prompt:
    sys.exit(print(json.dumps({"search": "zebra"})))
is_done = "It is done." in prompt or ("LOOK-UP" in prompt and "crossing" in prompt)
quote = "LOOK-UP" if "LOOK-UP" in prompt else "It is done."
print(json.dumps({
    "reason": f"Seen by {worker}.",
    "evidence": [{"source": "item", "quote": quote}] if is_done else [],
    "decision": "proposed_close" if is_done else "keep_open",
    "confidence": "high",
    "folder": os.listdir(),
    "comment": "Closing." if is_done else "",
}))
"""
WORKER = """
import sys
from selfmod.models.command import CommandModel
from selfmod.sweep.reviewer import LocalReviewers
from selfmod.sweep.temporal.worker import serve

CommandModel.most_cost = lambda self, prompt: 0.25
address, name, at_once, *models = sys.argv[1:]
serve(address, name, LocalReviewers(models, None), int(at_once), lambda s: print(s, flush=True), str)
"""
COORDINATOR = """
import sys
from selfmod.state.spending import Reservation, Spending
from selfmod.sweep.protocol import Excerpt, ReviewRequest
from selfmod.sweep.temporal.coordinator import TemporalReviewers

address, name, model = sys.argv[1:]
request = ReviewRequest(model, "Review.", "Item 1", "STALL", "{}", 0)
reviewers = TemporalReviewers(address, name, print)
reviewers.review(request, lambda question: Excerpt(""), Reservation(Spending(), None))
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with temporal_server(tmp_path_factory.mktemp("temporal")) as address:
        yield address


@pytest.fixture(autouse=True)
def no_temporal_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)


class Fleet:
    """The workers of one sweep, and a coordinator for them."""

    def __init__(self, address, folder, stack):
        self.address, self.folder, self.stack = address, folder, stack
        self.name, self.said, self.logs = uuid.uuid4().hex, [], {}
        self.spending = Spending()
        folder.mkdir()
        (folder / "model.py").write_text(SCRIPT)
        self.model = f"cmd:{sys.executable} -S {folder / 'model.py'}"
        self.threads = stack.enter_context(ThreadPoolExecutor(8))

    def start(self, *command):
        log = self.folder / f"{len(self.logs)}.log"
        process = self.stack.enter_context(running(command, log))
        self.logs[process] = log
        return process

    def workers(self, number, *command):
        command = command or (
            sys.executable,
            "-c",
            WORKER,
            self.address,
            self.name,
            "1",
            self.model,
        )
        started = [self.start(*command) for _ in range(number)]
        for process in started:
            self.until_it_says(process, "Working for")
        return started

    def until_it_says(self, process, words):
        until(lambda: process.poll() is not None or words in self.logs[process].read_text())
        assert words in self.logs[process].read_text()

    def connect(self):
        from selfmod.sweep.temporal.coordinator import TemporalReviewers

        self.reviewers = TemporalReviewers(self.address, self.name, self.said.append)
        self.stack.enter_context(closing(self.reviewers))

    def ask(self, text, answer=lambda question: "", **changes):
        reservation = Reservation(self.spending, None)

        def channel(question):
            if isinstance(question, Afford):
                reservation.reserve(question.afford)
            return Excerpt(answer(question))

        request = ReviewRequest(model_key(self.model), "Review.", "Item 1", text, "{}", 0)
        return self.threads.submit(
            self.reviewers.review, replace(request, **changes), channel, reservation
        )

    def calls(self):
        path = self.folder / "calls"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def stalled(self, start):
        """What `start` returns, and the process of the model call that it leads to."""
        before = len(self.calls())
        started = start()
        return started, Path("/proc", until(lambda: self.calls()[before:])[0][1])


@pytest.fixture
def fleets(address, tmp_path):
    with ExitStack() as stack:
        yield lambda name: Fleet(address, tmp_path / name, stack)


def odd_text_and_failing_models(fleet):
    first, second = fleet.workers(2)
    fleet.connect()
    questions = []

    def channel(question):
        questions.append(question)
        return "a crossing \ud800" + "\0é" * 1_000_000 if isinstance(question, Search) else ""

    response = fleet.ask("LOOK-UP \udc80\0", channel).result()
    assert (json.loads(response.reply)["decision"], response.saw_all) == ("proposed_close", True)
    assert (Search("zebra") in questions, fleet.spending.spent, fleet.spending.reserved) == (
        True,
        0,
        {},
    )
    for filler in "a", "\0", "\U0001f600", "\ud800":
        response = fleet.ask(filler * 2_000_000 + "It is done.").result()
        assert ("proposed_close" in response.reply, response.saw_all) == (True, False)
    response = fleet.ask("", system="a" * 3_000_000).result()
    assert (response.fault, "too large" in response.error) == ("item", True)
    assert fleet.ask("", lambda question: "Over the cap.").result().fault == "cap"

    def broken(question):
        raise SelfmodError("The tracker is down.")

    assert fleet.ask("", broken).result().error == "The tracker is down."

    (fleet.folder / f"down-{first.pid}").touch()
    for future in [fleet.ask("plain") for _ in range(6)]:
        assert f"Seen by {second.pid}." in future.result().reply
    assert "no such model here" in fleet.logs[first].read_text()
    (fleet.folder / f"down-{second.pid}").touch()
    before, response = len(fleet.calls()), fleet.ask("plain").result()
    assert (response.fault, "no such model here" in response.error) == ("model", True)
    assert sorted(int(call[0]) for call in fleet.calls()[before:]) == sorted(
        [first.pid, second.pid]
    )


def a_review_that_kills_every_worker(fleet):
    workers = fleet.workers(3)
    fleet.connect()
    response = fleet.ask("POISON").result()
    assert (response.reply, response.fault, fleet.spending.spent) == ("", "item", 0.75)
    assert "3 workers failed on this review" in response.error
    assert [process.wait() for process in workers] == [-9] * 3


def no_worker_and_a_busy_one(fleet):
    (worker,) = fleet.workers(1)
    fleet.connect()
    waiting = [fleet.ask("STALL"), fleet.ask("STALL")]
    for _ in range(2):
        response = fleet.ask("plain", model="absent").result()
        assert (response.fault, "No worker has absent" in response.error) == ("model", True)
    assert fleet.said and all("No worker has absent" in line for line in fleet.said)
    assert len(fleet.calls()) == 1
    (fleet.folder / "go").touch()
    assert all(f"Seen by {worker.pid}." in future.result().reply for future in waiting)


def stopping_a_worker_and_closing(fleet):
    (first,) = fleet.workers(1)
    fleet.connect()
    waiting, call = fleet.stalled(lambda: fleet.ask("STALL"))
    (second,) = fleet.workers(1)
    _, next_call = fleet.stalled(lambda: first.send_signal(signal.SIGTERM))
    assert (first.wait(), call.exists(), fleet.said) == (0, False, [])
    fleet.reviewers.close()
    assert isinstance(waiting.exception(), KeyboardInterrupt)
    assert isinstance(fleet.ask("plain").exception(), KeyboardInterrupt)
    until(lambda: not next_call.exists())
    second.send_signal(signal.SIGINT)
    assert (second.wait(), "Traceback" in fleet.logs[second].read_text()) == (0, False)


def a_dead_coordinator(fleet):
    (worker,) = fleet.workers(1)
    command = sys.executable, "-c", COORDINATOR, fleet.address, fleet.name, model_key(fleet.model)
    coordinator, call = fleet.stalled(lambda: fleet.start(*command))
    coordinator.kill()
    fleet.until_it_says(worker, "the coordinator does not answer")
    until(lambda: not call.exists())
    fleet.connect()
    assert fleet.ask("plain").result().reply
    assert len(fleet.calls()) == 2


def test_a_worker_that_the_server_does_not_list_still_takes_over(fleets, monkeypatch):
    async def nobody(client, queue):
        return set()

    monkeypatch.setattr("selfmod.sweep.temporal.coordinator.pollers", nobody)
    fleet = fleets("unlisted")
    [sound] = fleet.workers(1)
    fleet.connect()
    fleet.ask("plain").result()
    [down] = fleet.workers(1)
    (fleet.folder / f"down-{down.pid}").touch()
    stalled, _ = fleet.stalled(lambda: fleet.ask("STALL"))
    waiting = fleet.ask("plain")
    fleet.until_it_says(down, "no such model here")
    (fleet.folder / "go").touch()
    assert all(f"Seen by {sound.pid}." in future.result().reply for future in (stalled, waiting))


def test_what_can_go_wrong(fleets, monkeypatch):
    """Side by side, since each mostly waits for a timeout."""
    monkeypatch.setattr("selfmod.sweep.temporal.coordinator.PATIENCE", 12)
    stories = [
        a_review_that_kills_every_worker,
        a_dead_coordinator,
        no_worker_and_a_busy_one,
        stopping_a_worker_and_closing,
        odd_text_and_failing_models,
    ]
    with ThreadPoolExecutor(len(stories)) as threads:
        for future in [threads.submit(story, fleets(story.__name__)) for story in stories]:
            future.result()

    monkeypatch.setenv("TEMPORAL_NAMESPACE", "elsewhere")
    with pytest.raises(SetupError, match="elsewhere is not found"):
        fleets("namespace").connect()


def selfmod(*arguments):
    done = subprocess.run(
        [*SELFMOD, *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_folder_is_swept_though_a_worker_dies_and_the_pace_is_shared(fleets, tmp_path):
    fleet, inbox, sweep, elsewhere = fleets("fleet"), *(tmp_path / name for name in "ise")
    items = {
        "fatal": "KILL-ONCE. It is done.",
        "finished": "It is done.",
        "looking": "LOOK-UP whether this is settled.",
        "zebra": "Paint the zebra crossing. Not yet.",
    } | {f"open{number}": "Still wanted." for number in range(4)}
    inbox.mkdir()
    for name, text in items.items():
        (inbox / f"{name}.md").write_text(text)
    selfmod("sweep", "init", sweep, "--source", f"folder:{inbox}")
    elsewhere.mkdir()
    shutil.copy(sweep / "sweep.toml", elsewhere)
    shared = "--temporal", fleet.address, "--model", fleet.model
    worker = *SELFMOD, "sweep", "worker", elsewhere, "--workers", "1", *shared
    workers = fleet.workers(2, *worker)

    said = selfmod("sweep", "review", sweep, *shared)
    assert "Its review goes to the next" in said
    assert sorted(process.poll() or 0 for process in workers) == [-9, 0]
    (survivor,) = [process for process in workers if process.poll() is None]
    assert {file.stem for file in (sweep / "items").glob("*.md")} == {*items}
    assert (sweep / "items/fatal.md").read_text().count(f"| Seen by {survivor.pid}.") == 2
    assert 'added: {"folder": []}' in (sweep / "items/zebra.md").read_text()
    assert "fatal: Done." in fleet.logs[survivor].read_text()
    assert os.listdir(elsewhere) == ["sweep.toml"]
    selfmod("sweep", "apply", sweep, "--yes")
    closed = {"fatal", "finished", "looking"}
    assert {file.stem for file in (sweep / "closed").glob("*.md")} == closed
    assert {file.stem for file in inbox.glob("*.md")} == {*items} - closed

    (inbox / "new0.md").write_text("Still wanted.")
    used, before = HourlyWindow(Records(sweep), "tokens").total(), len(fleet.calls())
    capped = fleet.start(*SELFMOD, "sweep", "review", sweep, *shared, f"--daily-tokens={used:.0f}")
    assert capped.wait(120) == 1 and len(fleet.calls()) == before
    assert "each worker's config file" in " ".join(fleet.logs[capped].read_text().split())

    settings = sweep / "sweep.toml"
    lines = [line for line in settings.read_text().splitlines() if "reviews_per_minute" not in line]
    settings.write_text("\n".join(["reviews_per_minute = 1", *lines]))
    for number in range(4):
        (inbox / f"new{number}.md").write_text("Still wanted.")
    fleet.workers(1, *worker)
    before = len(fleet.calls())
    coordinator = fleet.start(*SELFMOD, "sweep", "review", sweep, *shared)
    fleet.until_it_says(coordinator, "[1/4]")
    coordinator.send_signal(signal.SIGINT)
    coordinator.wait(120)
    assert "Traceback" not in fleet.logs[coordinator].read_text()
    assert len(fleet.calls()) == before + 1


def test_an_unreachable_server_is_an_error():
    require_temporal()
    from selfmod.sweep.temporal.coordinator import TemporalReviewers

    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(SetupError, match=f"{address}: the connection is refused"):
        TemporalReviewers(address, "sweep", print)
