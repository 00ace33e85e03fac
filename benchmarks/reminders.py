"""What reminders cost in a large program: in a turn, as a chat opens, and in the daemon."""

import time
from datetime import datetime, timedelta
from pathlib import Path

import bench

from selfmod.app.reminders import day_plan
from selfmod.daemon.reminders import ProgramSchedules
from selfmod.program.reminder_marks import track
from selfmod.program.reminders import new_reminders, reminder_faults
from selfmod.program.subject import StoredProgram
from selfmod.timing import real_clock


def todos_text(records: int) -> str:
    """Todos an hour apart. The last hundred are open and ahead, and a hundred more repeat."""
    start = datetime.now().replace(minute=0, second=0, microsecond=0)
    rows = [
        f'{{"what": "task {n}", "remind": {start + timedelta(hours=n + 101 - records)!r}, '
        f'"done": {n < records - 100}}}'
        for n in range(records)
    ]
    rows += [f'{{"what": "habit {n}", "remind": "{n % 60} {n % 24} * * *"}}' for n in range(100)]
    return "import datetime\n\ntodos = [\n" + "".join(f"    {row},\n" for row in rows) + "]\n"


def cpu(work, *arguments) -> float:
    """Milliseconds of this process's own time, which leaves out the sandbox's."""
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start)


def measure(path: Path, records: int) -> None:
    path.parent.mkdir()
    path.write_text(todos_text(records))
    program, now = StoredProgram(path), real_clock()
    old = program.current()
    program.submit('todos.append({"what": "new", "remind": "every day at 9"})', "remind me")
    new = program.candidate
    turn = cpu(reminder_faults, old, new, now) + cpu(new_reminders, old, new, now)
    turn += cpu(track, path, new, now)
    opening = cpu(day_plan, old, now)
    daemon, ignore = ProgramSchedules(), lambda *_: None
    reading = bench.seconds(daemon.run_due, ignore)
    daemon.run_due(ignore)
    idle = sum(cpu(daemon.run_due, ignore) for _ in range(100)) / 100
    print(
        f"{records:>7,} records: {turn:.0f} ms in a turn, {opening:.0f} ms for the day's list; "
        f"the daemon reads a change in {reading:.2f} s, and is idle in {idle:.2f} ms a second"
    )
    program.records.clear()


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in bench.SIZES:
            measure(home / str(size) / "program.py", size)
