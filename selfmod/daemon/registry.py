"""The agents and workspaces that have been found, and which of them may work."""

from collections.abc import Iterator
from pathlib import Path

from selfmod.check.rules.cron import CRONTAB
from selfmod.daemon.crontab import Crontab
from selfmod.daemon.log import Log
from selfmod.errors import SelfmodError, explain
from selfmod.folder.agent import trust
from selfmod.folder.agent.manifest import Manifest, is_agent
from selfmod.state.jobs import Level


class Registry:
    """The folders that scans have found. `active` has the agents that are trusted and sound."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.active: dict[Path, Manifest] = {}
        self._crontabs: dict[Path, Crontab] = {}
        self._warned_of: set[Path] = set()
        self._standing: dict[Path, str] = {}
        self._held: dict[Path, str] = {}
        self._trust_versions: dict[Path, object] = {}

    @property
    def agents(self) -> list[Path]:
        return list(self._standing)

    def owner_of(self, file: Path) -> Path | None:
        return next((folder for folder in file.parents if folder in self._standing), None)

    def review(self, folder: Path) -> Manifest | None:
        """Read an agent again, report any change, and return its manifest if it may work."""
        self.active.pop(folder, None)
        if not is_agent(folder):
            if self._standing.pop(folder, None):
                self._log.report(folder, "It is no longer an agent.", "warning")
            return None
        standing, is_broken = "Ready.", False
        try:
            if folder in self._held:
                raise SelfmodError(self._held[folder])
            self._trust_versions.setdefault(folder, trust.store(folder).version())
            self.active[folder] = trust.trusted_manifest(folder)
        except (SelfmodError, OSError) as error:
            standing, is_broken = explain(error), not isinstance(error, trust.Untrusted)
        if self._standing.get(folder) != standing:
            self._standing[folder] = standing
            trouble: Level = "plain" if folder in self.active else "warning"
            self._log.report(folder, standing, "error" if is_broken else trouble)
        return self.active.get(folder)

    def hold(self, folder: Path, reason: str) -> None:
        """Keep an agent from working until the daemon starts again."""
        self._held[folder] = reason

    def newly_pinned(self) -> list[Path]:
        """The agents for which trust was given or taken back since this was last asked."""
        before = self._trust_versions
        self._trust_versions = {folder: trust.store(folder).version() for folder in self._standing}
        return [
            folder
            for folder, now in self._trust_versions.items()
            if (folder, now) not in before.items()
        ]

    def add_workspace(self, folder: Path) -> None:
        if folder not in self._crontabs:
            self._crontabs[folder] = Crontab(folder)

    def crontabs(self) -> Iterator[tuple[Path, Crontab]]:
        """The workspaces whose crontabs may run, each with its crontab."""
        for folder, crontab in self._crontabs.items():
            try:
                if owner := self.owner_of(folder / CRONTAB):
                    raise SelfmodError(f"Its crontab is not run: the agent {owner} can write it.")
                trust.require_known(folder)
            except SelfmodError as error:
                if folder not in self._warned_of:
                    self._warned_of.add(folder)
                    self._log.report(folder, str(error), "warning")
            else:
                yield folder, crontab

    @property
    def is_empty(self) -> bool:
        return not (self._standing or self._crontabs)
