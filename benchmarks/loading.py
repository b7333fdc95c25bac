"""Time `read_log` on generated logs, beside a baseline: Python's `csv` module, a list for each user, and a sort.

    python benchmarks/loading.py [--events 2000000 20000000] [--kind csv] [--no-baseline]

The rows are shuffled. There is a user for every 50 events, and 100,000 items with a long tail. Each measurement runs
in a fresh process, and its peak is that process's largest resident size. Linux and macOS only.
"""

import argparse
import csv
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb

from recwarden.data.reading import read_log

# Each kind's file name, and SQL for its user ids and its times.
KINDS = {
    "csv": ("log.csv", "visitor", "second"),
    "csv-text": ("log.csv", "md5(visitor::VARCHAR)", "strftime(moment, '%Y-%m-%dT%H:%M:%SZ')"),
    "parquet": ("log.parquet", "visitor", "moment"),
    "jsonl": ("log.jsonl", "visitor", "second"),
}


def generate(folder: Path, kind: str, events: int) -> Path:
    name, user, timestamp = KINDS[kind]
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.sql(f"""
        SELECT {user} AS user_id, floor(100000 ** (hash(i, 1) % 1000000 / 1e6))::INTEGER AS item_id,
            1 + hash(i, 2) % 5 AS rating, {timestamp} AS timestamp
        FROM (
            SELECT i, hash(i, 3) % {max(events // 50, 1)} AS visitor,
                (1700000000 + hash(i, 4) % 30000000)::BIGINT AS second, make_timestamp(second * 1000000) AS moment
            FROM range({events}) AS numbers(i)
        )
    """).create_view("generated")
    duckdb.execute("COPY generated TO ?", [str(folder / name)])
    return folder / name


def recwarden(path: Path) -> int:
    return len(read_log(path).histories.items)


def baseline(path: Path) -> int:
    histories: dict[str, list[tuple[int | str, int]]] = defaultdict(list)
    catalogue: dict[str, int] = {}
    with path.open(newline="") as file:
        rows = csv.reader(file)
        next(rows)
        for user, item, _, when in rows:
            histories[user].append((int(when) if when.isdigit() else when, catalogue.setdefault(item, len(catalogue))))
    return sum(len([item for _, item in sorted(events, key=itemgetter(0))]) for events in histories.values())


def measure(reader: Callable[[Path], int], path: Path) -> tuple[int, float, float, int]:
    """Events read, seconds, processor seconds, and peak bytes."""
    started, processor = time.perf_counter(), time.process_time()
    events = reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return events, time.perf_counter() - started, time.process_time() - processor, peak


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--kind", choices=KINDS, default="csv", help="csv-text has long ids and ISO dates")
    parser.add_argument("--no-baseline", action="store_true", help="the baseline runs only on CSV in any case")
    arguments = parser.parse_args()
    readers = [recwarden] if arguments.no_baseline or not arguments.kind.startswith("csv") else [recwarden, baseline]

    print(f"{'reader':<10}{'events':>12}{'seconds':>9}{'CPU seconds':>13}{'peak GB':>9}   (generated {arguments.kind})")
    for events in arguments.events:
        with tempfile.TemporaryDirectory() as folder:
            path = in_fresh_process(generate, Path(folder), arguments.kind, events)
            for reader in readers:
                read, seconds, processor, peak = in_fresh_process(measure, reader, path)
                if read != events:
                    sys.exit(f"{reader.__name__} read {read:,} of {events:,} events")
                print(
                    f"{reader.__name__:<10}{events:>12,}{seconds:>9.1f}{processor:>13.1f}{peak / 1e9:>9.2f}", flush=True
                )


if __name__ == "__main__":
    main()
