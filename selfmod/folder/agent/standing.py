"""An agent's or a program's whole history, with what its undos have left standing."""

from pathlib import Path

from selfmod.git.repository import Repository
from selfmod.git.versions import History, LogEntry


class StandingVersions:
    """The versions at `path`, read at once. There are none if it is gone or has no repository."""

    def __init__(self, path: Path) -> None:
        has_history = path.is_file() or (path / ".git").exists()
        repository = Repository.find(path) if has_history else None
        self.entries = list(History(repository, path).entries()) if repository else []
        self.by_id = {entry.id: entry for entry in self.entries}
        self._by_name = {entry.commit[:7]: entry for entry in self.entries} | self.by_id
        self.undone: set[str] = set()
        self._latest: dict[str, LogEntry] = {}
        restored = ""  # the version that an `undo --to` went back to, until it is reached
        for entry in self.entries:
            if restored and not entry.is_named(restored):
                self.undone.add(entry.id)
                continue
            self._latest.setdefault(self.undo_chain(entry)[-1].id, entry)
            restored = "" if entry.id in self.undone else entry.message.restores
            if entry.id not in self.undone and (target := self._by_name.get(entry.message.undoes)):
                self.undone.add(target.id)

    def undo_chain(self, entry: LogEntry) -> list[LogEntry]:
        """The version, the one that it undid, the one that that undid, and so on."""
        chain = [entry]
        while (target := self._by_name.get(chain[-1].message.undoes)) and target not in chain:
            chain.append(target)
        return chain

    def to_take_back(self, version: str, is_redo: bool) -> LogEntry | None:
        """What to undo so that the version no longer stands, or with `is_redo` stands again."""
        return self._latest.get(version) if (version in self.undone) == is_redo else None
