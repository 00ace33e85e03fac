"""The files that wait, each until its time. Agents take turns."""

import heapq
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfmod.agents.ledger import Stamp


@dataclass(frozen=True, slots=True)
class Candidate:
    agent: Path
    stamp: Stamp
    ready: float  # on the monotonic clock
    tries: int = 0


class FileQueue:
    def __init__(self) -> None:
        self._files: dict[str, Candidate] = {}
        self._queues: dict[Path, list[tuple[float, str]]] = {}

    def get(self, path: Path) -> Candidate | None:
        return self._files.get(str(path))

    def items(self) -> Iterator[tuple[Path, Candidate]]:
        return ((Path(path), each) for path, each in self._files.items())

    def put(self, path: Path, candidate: Candidate) -> None:
        self._files[str(path)] = candidate
        heapq.heappush(self._queues.setdefault(candidate.agent, []), (candidate.ready, str(path)))

    def drop(self, path: Path) -> None:
        self._files.pop(str(path), None)

    def next_time(self, agents: Container[Path]) -> float:
        times = (self._first(agent) for agent in self._queues if agent in agents)
        return min(times, default=float("inf"))

    def take(self, agents: Container[Path], now: float) -> tuple[Path, Candidate] | None:
        for agent in self._queues:
            if agent in agents and self._first(agent) <= now:
                queue = self._queues[agent] = self._queues.pop(agent)  # to the back of the line
                path = heapq.heappop(queue)[1]
                return Path(path), self._files.pop(path)
        return None

    def _first(self, agent: Path) -> float:
        """Places in the queue that have been overtaken are dropped on the way."""
        queue = self._queues[agent]
        while queue:
            ready, path = queue[0]
            if (now := self._files.get(path)) and (now.agent, now.ready) == (agent, ready):
                return ready
            heapq.heappop(queue)
        return float("inf")
