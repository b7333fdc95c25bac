"""Running a study: from its file to rows, tables and plots."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from recwarden.errors import RecwardenError
from recwarden.files import make_private_folder, write_atomically
from recwarden.progress import progress, say
from recwarden.studies.cells import Row
from recwarden.studies.job import stored_outcome
from recwarden.studies.plots import plot
from recwarden.studies.rows import write_rows
from recwarden.studies.runners import run_here, run_on_dask
from recwarden.studies.store import Store
from recwarden.studies.study import plan, read_study
from recwarden.studies.tables import Pivot, latex, markdown, pivot, read_published


@dataclass(frozen=True)
class Sweep:
    folder: Path
    """Where the rows and tables were written."""
    rows: list[Row]
    """Of the cells that have finished, in the order of the grid."""
    tables: list[Pivot]
    failures: list[str]


def sweep(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    reduced: bool = False,
    only: Sequence[str] = (),
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Sweep:
    """Run the cells of `study` that `store` does not hold yet, and write the results to `out`.

    `only` narrows the grid, as in `["model=narm"]`. `store` is `out/store` unless given. `scheduler` is a Dask
    scheduler's address; without one, `workers` cells run at a time on this machine.
    """
    path, out = Path(study).absolute(), Path(out).absolute()
    if scheduler and workers:
        raise RecwardenError("workers cannot go with a scheduler, which has its own")
    described = read_study(path, reduced=reduced)
    published = [read_published(view, path.parent) for view in described.tables]
    jobs = plan(described, path.parent, only)
    shared = _open_store(out, None if store is None else Path(store).absolute())

    outcomes = {job.key: outcome for job in jobs if (outcome := stored_outcome(job, shared))}
    # Neighbours in the grid tend to need the same target, and would wait for each other. Keys are in random order.
    due = [job for _, job in sorted({job.key: job for job in jobs if job.key not in outcomes}.items())]
    say(f"{len(due):,} cells to run, {len(outcomes):,} done before.")
    running = run_on_dask(due, shared, scheduler) if scheduler and due else run_here(due, shared, workers)
    with closing(running), progress("Cells", len(due)) as advance:
        for job, outcome in running:
            outcomes[job.key] = outcome
            say(f"Failed: {job}: {outcome.failure}" if outcome.failure else f"Done: {job}")
            advance(1)

    if only:
        # A part must not replace the results of the whole, or of another part.
        out /= re.sub(r"[^\w=.+-]", "_", "+".join(sorted(only)))[:200]
        make_private_folder(out)
    rows = [_labelled(row, job.labels) for job in jobs for row in outcomes[job.key].rows]
    if rows:
        write_rows(rows, out)
    tables = [pivot(view, rows, theirs) for view, theirs in zip(described.tables, published, strict=True)]
    for table in tables:
        _write_table(table, out)
    return Sweep(out, rows, tables, [f"{job}: {failure}" for job in jobs if (failure := outcomes[job.key].failure)])


def _labelled(row: Row, labels: Row) -> Row:
    """A result that an axis's label would hide is kept as `result_NAME`."""
    return labels | {
        name if labels.get(name, value) == value else f"result_{name}": value for name, value in row.items()
    }


def _open_store(out: Path, elsewhere: Path | None) -> Store:
    """Rows name their models as `store/...`, so a store that lies elsewhere gets a link."""
    link = out / "store"
    if out.is_file() or (out.exists() and any(out.iterdir()) and not link.exists()):
        raise RecwardenError(f"{out} is not empty, and holds no study: choose another folder")
    if elsewhere and link.exists() and link.resolve() != elsewhere.resolve():
        raise RecwardenError(f"{out} already uses the store {link.resolve()}: choose another folder")
    make_private_folder(out)
    (elsewhere or link).mkdir(mode=0o700, parents=True, exist_ok=True)
    if not link.exists():
        link.symlink_to(elsewhere or link, target_is_directory=True)
    return Store(link.resolve())


def _write_table(table: Pivot, folder: Path) -> None:
    files = {"md": markdown(table).encode(), "tex": latex(table).encode()}
    if table.view.plot and table.entries:
        files |= {suffix: plot(table, suffix) for suffix in ("png", "pdf")}
    for suffix, content in files.items():
        write_atomically(folder / f"{table.view.name}.{suffix}", content)
