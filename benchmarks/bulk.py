"""Whether a turn that changes every record takes time linear in their number."""

import bench

EDITS = {
    "update": 'for each in expenses:\n    each["amount"] += 1',
    "sort": 'expenses.sort(key=lambda each: each["amount"])',
}

if __name__ == "__main__":
    with bench.scratch() as home:
        for name, edit in EDITS.items():
            programs = [bench.ledger(home / f"{name}{size}", size) for size in bench.SIZES]
            times = [bench.seconds(bench.run, *bench.ask_command(each, edit)) for each in programs]
            listed = ", ".join(f"{took:.2f} s" for took in times)
            print(f"{name} {bench.SIZES}: {listed}; last step x{times[2] / times[1]:.1f} for x10")
