"""Whether `import` and `export` take time and memory linear in the number of rows (Linux)."""

import subprocess
import time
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
    """Seconds, and the peak megabytes of all its processes together."""
    start, most = time.perf_counter(), 0.0
    command = [*bench.SELFMOD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            most = max(most, resident_megabytes(child.pid))
            time.sleep(0.05)
    assert child.returncode == 0
    return time.perf_counter() - start, most


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in SIZES:
            program, file = f"money{size}", home / f"{size}.csv"
            file.write_text(statement(size))
            bench.run(*bench.SELFMOD, "new", program, "--seed", "expenses")
            importing = "import", program, file, "--into", "expenses", "--yes"
            for name, arguments in {
                "import": importing,
                "import again": importing,
                "export": ("export", program, "expenses", home / "out.csv"),
            }.items():
                seconds, megabytes = measure(*arguments)
                print(
                    f"{name:<12} {size:>7,} rows: {seconds:5.1f} s, {megabytes:4.0f} MB; a row "
                    f"{seconds / size * 1e6:.0f} µs, {megabytes / size * 1e3:.1f} kB",
                    flush=True,
                )
