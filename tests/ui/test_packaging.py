"""The wheel."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from harness import git, says

CHECKOUT = Path(__file__).parents[2]


def test_the_wheel_does_the_main_job_outside_the_checkout(tmp_path, home, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.delenv("SELFMOD_RUNS")
    command = ["ask", "assistant", "add", "--yes", "--model", says('groceries.append("figs")')]
    subprocess.run(
        [sys.executable, "-m", "selfmod", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )
    [program] = home.rglob("selfmod/runs/assistant/program.py")
    assert '"figs"' in program.read_text()
    for folder in ("selfmod", "seeds"):
        listed = git(CHECKOUT, "ls-files", folder).splitlines()
        site = tmp_path / "site" / ("selfmod" if folder == "seeds" else "")
        assert [name for name in listed if not (site / name).exists()] == []
