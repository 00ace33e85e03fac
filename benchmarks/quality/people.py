"""The words of the requests that people wrote, read from copies of CLINC150 and SLURP.

cases/README.md has the credits, and says how the requests were chosen.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from selfmod.errors import SetupError

C = TypeVar("C")  # a case: a dataclass with `source`, `digest` and `request`


def with_requests(cases: list[C], clinc: Path | None, slurp: Path | None) -> list[C]:
    """The cases, each with the words that its `source` names."""
    if not any(case.source for case in cases):
        return cases
    if not (clinc and slurp):
        raise SetupError(
            "These requests are read from clones of github.com/clinc/oos-eval and "
            "github.com/pswietojanski/slurp. Give their folders: --clinc PATH --slurp PATH"
        )
    try:
        requests = _clinc(clinc) | _slurp(slurp)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SetupError(f"--clinc or --slurp is not a copy of its data set: {error}") from error
    for case in cases:
        if digest(requests.get(case.source, "")) != case.digest:
            raise SetupError(
                f"{case.source} is missing from this copy, or has other words. "
                "Check out the commit that benchmarks/quality/cases/README.md names."
            )
    return [replace(case, request=requests[case.source]) for case in cases]


def digest(request: str) -> str:
    return hashlib.sha256(request.encode()).hexdigest()[:8]


def _clinc(clone: Path) -> dict[str, str]:
    splits = json.loads((clone / "data" / "data_full.json").read_bytes())
    return {
        f"clinc/{split}/{index}": request
        for split in splits
        for index, (request, _intent) in enumerate(splits[split])
    }


def _slurp(clone: Path) -> dict[str, str]:
    folder = clone / "dataset" / "slurp"
    return {
        f"slurp/{split}/{row['slurp_id']}": row["sentence"]
        for split in ("devel", "test")
        for row in map(json.loads, (folder / f"{split}.jsonl").read_bytes().splitlines())
    }
