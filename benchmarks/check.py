"""`check` on workspaces of Markdown files, beside agnix, and the check on one write (Linux)."""

import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import bench
import memory

SIZES = (2_000, 20_000)
ROUNDS = 5
SPECS_PER_AREA = 19
SEED = Path(__file__).parent.parent / "seeds" / "workspace"
_SYLLABLES = "ba ce di fo gu ka le mi no pu ra se ti vo wu"
_VERBS = "Check", "Keep", "Compare", "Always list", "Never skip", "Summarise", "The", "Each"
_HOOK = "When a file here is added, moved or removed, update this README."
_ONE_WRITE = """
import sys, time
start = time.perf_counter()
from pathlib import Path
from selfmod.check.overlay import Overlay
from selfmod.check.run import added_by
loaded = time.perf_counter()
root, spec = Path(sys.argv[1]), "operations/area-3/spec-5.md"
text = (root / spec).read_bytes()
used = time.process_time()
overlay = Overlay()
overlay.{}
found = added_by(root, overlay)
print(len(found), time.perf_counter() - loaded, loaded - start, time.process_time() - used)
"""
WRITES = {  # each with whether it should add findings
    "a sound edit": ("write(spec, text + b'Be brief.')", False),
    "a broken reference": ("write(spec, text + b'See `docs/lost.md`.')", True),
    "a new spec without a route": ("write('operations/area-3/new.md', b'Be brief.')", True),
    "a heading removed": ("write(spec, text.replace(b'## Part 1', b'## Other'))", True),
    "a file removed": ("remove(spec)", True),
}


def page(chance: random.Random, words: list[str], areas: int, neighbour: str = "") -> str:
    """About 4 KB: 14 or more references, a fence, a table, and text that only looks like paths."""

    def sentence() -> str:
        opening = chance.choice(_VERBS if neighbour else _VERBS[-2:])  # only specs give orders
        return f"{opening} {' '.join(chance.choices(words, k=9))}."

    def topic() -> str:
        return f"docs/area-{chance.randrange(areas)}/topic-{chance.randrange(10)}.md"

    parts = [f"---\ntitle: {sentence()}\ntags: [one, two]\n---\n# {sentence()}\n\n{neighbour}\n"]
    for number in range(4):
        steps = "".join(f"- {sentence()} See `{topic()}`.\n" for _ in range(3))
        prose = " ".join(sentence() for _ in range(6))
        parts.append(f"## Part {number}\n\n{prose}\n\n{steps}- Answer yes/no, as in `docs/*.md`.\n")
    parts.append(f"```sh\ncat {topic()} | head\n```\n\n| a | b |\n|---|---|\n| {topic()} | x |\n")
    return "\n".join(parts)


def workspace(root: Path, files: int) -> Path:
    """A committed tree: half specs, a quarter reference, a fifth journals and the rest skills."""
    shutil.copytree(SEED, root)
    chance, areas = random.Random(0), files // 40
    words = ["".join(chance.choices(_SYLLABLES.split(), k=3)) for _ in range(3000)]
    texts = {}
    for area in range(areas):
        routes = "".join(f"- [Spec {n}](spec-{n}.md)\n" for n in range(SPECS_PER_AREA))
        texts[f"operations/area-{area}/README.md"] = f"# Area {area}\n\n{routes}\n{_HOOK}\n"
        for n in range(SPECS_PER_AREA):
            other = f"spec-{(n + 1) % SPECS_PER_AREA}.md"
            link = f"[Next]({other}#part-1). If `{other}` changes, update this file."
            texts[f"operations/area-{area}/spec-{n}.md"] = page(chance, words, areas, link)
        others = [f"docs/area-{area}/topic-{n}.md" for n in range(10)]
        others += [f"memory/{2000 + area // 12}-{area % 12 + 1:02}-0{n}/a.md" for n in range(1, 9)]
        texts |= {path: page(chance, words, areas) for path in others}
        for name in (f"a-{area}", f"b-{area}"):
            head = f"name: {name}\ndescription: Use when asked for {name}"
            texts[f"skills/{name}/SKILL.md"] = page(chance, words, areas).replace(
                "tags: [one, two]", head
            )
    for path, text in texts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    with (root / "operations/README.md").open("a") as readme:
        readme.writelines(f"- `operations/area-{area}/README.md`\n" for area in range(areas))
    for command in ("init -q -b main", "add .", "-c gc.auto=0 commit -q -m start"):
        bench.run("git", "-C", root, *command.split())
    return root


def timed(command: list[str], rounds: int) -> tuple[float, float]:
    """The medians of seconds passed and of processor seconds."""
    passed, used = [], []
    for _ in range(rounds):
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        passed.append(time.perf_counter() - start)
        used.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return median(passed), median(used)


def whole(root: Path, files: int) -> None:
    scale = files / SIZES[0]
    rounds = ROUNDS if scale == 1 else 1
    command = [*bench.SELFMOD, "check", str(root)]
    peak = memory.peak(command)
    passed, used = timed(command, rounds)
    print(
        f"{files:>6,} files: {passed:.2f} s ({bench.verdict(passed <= 3 * scale)}; "
        f"processor {used:.2f} s), {peak:.0f} MB ({bench.verdict(peak <= 200 * scale)})"
    )
    if agnix := shutil.which("agnix"):
        command = [agnix, "--max-files", "0", str(root)]
        passed, used = timed(command, rounds)
        peak = memory.peak(["sh", "-c", '"$@"; true', "sh", *command])
        print(f"  agnix: {passed:.2f} s (processor {used:.2f} s), {peak:.0f} MB")
    else:
        print("  agnix is not on the PATH (pip install agnix)")


def one_write(root: Path) -> None:
    """Times each write in a new process, with nothing cached. A chat imports only once."""
    for name, (change, is_faulty) in WRITES.items():
        command = [sys.executable, "-c", _ONE_WRITE.format(change), str(root)]
        said = [subprocess.check_output(command).split() for _ in range(ROUNDS)]
        assert bool(int(said[0][0])) == is_faulty, name
        passed, imports, used = (median(float(figures[at]) for figures in said) for at in (1, 2, 3))
        print(
            f"  one write, {name}: {passed:.2f} s ({bench.verdict(passed <= 0.2)}; "
            f"processor {used:.2f} s); "
            f"with its imports {passed + imports:.2f} s ({bench.verdict(passed + imports <= 0.2)})"
        )


if __name__ == "__main__":
    with bench.scratch() as home:
        for size in SIZES:
            folder = workspace(home / str(size), size)
            whole(folder, size)
            one_write(folder)
            print(f"  load average: {os.getloadavg()[0]:.1f}")
