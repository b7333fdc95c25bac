"""Running one cell in a process of its own, so that its crash or its memory ends with it."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from recwarden.errors import RecwardenError
from recwarden.files import make_private_folder, read_json, write_json
from recwarden.studies.cells import Row, cell_class
from recwarden.studies.store import Store
from recwarden.studies.study import Job

FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    rows: list[Row] = field(default_factory=list)
    failure: str | None = None


def stored_outcome(job: Job, store: Store) -> Outcome | None:
    path = store.place("cells", job.key) / "rows.json"
    return Outcome(read_json(path, version=FORMAT)["rows"]) if path.exists() else None


def run_job(job: Job, store: Store, threads: int | None = None) -> Outcome:
    """The cell's output goes to a log in the store. Without `threads` it inherits `OMP_NUM_THREADS`."""
    log = store.place("logs", f"{job.key}.log")
    make_private_folder(log.parent)
    with log.open("wb") as output:
        code = subprocess.run(
            [sys.executable, "-m", __name__, str(store.path)],
            input=json.dumps(asdict(job)).encode(),
            stdout=output,
            stderr=output,
            env=os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {}),
            check=False,
        ).returncode
    if outcome := stored_outcome(job, store):
        return outcome
    lines = log.read_text(errors="replace").strip().splitlines()
    reason = lines[-1] if code > 0 and lines else f"the process ended with status {code}"
    return Outcome(failure=f"{reason} (see {log})")


def _main() -> None:
    job, store = Job(**json.load(sys.stdin)), Store(Path(sys.argv[1]))

    def run(draft: Path) -> None:
        rows = TypeAdapter(list[Row]).validate_python(cell_class(job.kind)(**job.settings).run(store))
        write_json(draft / "rows.json", {"settings": job.settings, "rows": rows}, version=FORMAT)

    try:
        store.shared("cells", job.key, run)
    except RecwardenError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
