"""The processor time and memory of `import` and `export`, by the number of rows (Linux)."""

import resource
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import bench
from memory import resident_megabytes

SIZES = 10_000, 100_000


def statement(rows: int) -> str:
    """As a German bank writes it, so that every date and amount has to be worked out."""
    return "Buchungstag;Betrag;Kategorie;Verwendungszweck\n" + "".join(
        f"{n // 12 % 28 + 1:02}.{n // 336 % 12 + 1:02}.{2000 + n // 4000};"
        f"-{n * 37 % 9000},{n % 100:02};food;coffee {n}\n"
        for n in range(rows)
    )


def measure(*arguments: str | Path) -> tuple[float, float]:
    """A command's processor seconds and peak megabytes, of all its processes together."""
    start, most = _processor_seconds(), 0.0
    command = [*bench.SELFMOD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            most = max(most, resident_megabytes(child.pid))
            time.sleep(0.05)
    assert child.returncode == 0
    return _processor_seconds() - start, most


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def import_cost(home: Path, rows: int) -> tuple[float, float]:
    """Processor seconds and peak megabytes of an import into a new program, in `bench.scratch`."""
    bench.run(*bench.SELFMOD, "new", f"money{rows}", "--seed", "expenses")
    return _importing(home, f"money{rows}", statement(rows))


def _importing(home: Path, program: str, text: str) -> tuple[float, float]:
    (file := home / "statement.csv").write_text(text)
    return measure("import", program, file, "--into", "expenses", "--yes")


def costs(home: Path, rows: int) -> Iterator[tuple[str, tuple[float, float]]]:
    program = f"money{rows}"
    yield "import", import_cost(home, rows)
    yield "import again", _importing(home, program, statement(rows))
    yield "import 100 more", _importing(home, program, statement(100).replace("coffee", "tea"))
    yield "export", measure("export", program, "expenses", home / "out.csv")


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in SIZES:
            for name, (seconds, megabytes) in costs(home, size):
                print(
                    f"{size:>7,} rows, {name:<15} {seconds:4.1f} s, {megabytes:3.0f} MB", flush=True
                )
