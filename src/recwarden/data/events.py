"""From tables of events to ordered histories, accounting for every row on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recwarden.data import columns
from recwarden.data.catalogue import Catalogue
from recwarden.data.database import Database, literal, open_database, reading_errors
from recwarden.data.formats import open_file, open_frame
from recwarden.data.histories import Histories, Ints
from recwarden.data.log import Log
from recwarden.data.options import LogOptions
from recwarden.data.table import Omission, Table
from recwarden.data.times import Clock, choose_clock
from recwarden.errors import RecwardenError
from recwarden.phrases import counted

_LINES_SHOWN = 10


@dataclass(frozen=True)
class _Part:
    """One file or frame, once its rows are in `events`."""

    table: Table
    roles: columns.Roles
    rows: int
    last_position: int


@dataclass(frozen=True)
class _LeftOut:
    omission: Omission
    count: int
    note: str


def read_events(name: str, sources: Sequence[Path | object], options: LogOptions) -> Log:
    """Read files or a data frame as one log. Events at the same time keep the order of the sources and their rows."""
    names = {*columns.USERS, *columns.SESSIONS, *columns.ITEMS, *columns.TIMES}
    names.update(map(columns.plain, options.column_names))
    with open_database() as database, reading_errors(name):
        database.rows("""CREATE TABLE events (
            part UINTEGER, position UINTEGER, "user" VARCHAR, item VARCHAR, time VARCHAR, omission UTINYINT
        )""")
        parts: list[_Part] = []
        for source in sources:
            with reading_errors(source.name if isinstance(source, Path) else name):
                if isinstance(source, Path):
                    table = open_file(database, source, options, names)
                else:
                    table = open_frame(database, source)
                parts.append(_load(database, table, len(parts), options))

        untimed = [part.table.name for part in parts if not part.roles.time]
        if 0 < len(untimed) < len(parts):
            raise RecwardenError(f"{untimed[0]} has no times, and other files do: add them, or give --file-order")
        clock = Clock("0") if untimed else choose_clock(database, options)
        log = _sort(database, name, clock)
        if len(log.histories.items) < database.value("SELECT count(*) FROM events WHERE omission IS NULL"):
            database.rows(
                f"UPDATE events SET omission = {Omission.NO_TIME} WHERE omission IS NULL AND ({clock.whole}) IS NULL"
            )
        left_out = [entry for index, part in enumerate(parts) for entry in _left_out(database, index, part)]
        _refuse_if_damaged(database, left_out, sum(part.rows for part in parts), options.max_bad_share)

    if not log.users:
        raise RecwardenError(" ".join([f"{name} holds no events.", *(entry.note for entry in left_out)]))
    notes = [f"{part.table.name}: {part.table.description}; {part.roles.description}." for part in parts]
    notes += filter(None, [clock.description, *(entry.note for entry in left_out)])
    return Log(name, log.users, log.catalogue, log.histories, notes=tuple(notes))


def _load(database: Database, table: Table, index: int, options: LogOptions) -> _Part:
    roles = columns.choose_roles(table, options)
    time = " || ' ' || ".join(field.sql for field in roles.time) or "NULL"
    anonymous = ", ".join(map(literal, ("", *options.anonymous)))
    # Files that were joined end to end repeat their header.
    header = f""""user" = {literal(roles.user.name or "")} AND item = {literal(roles.item.name or "")}"""
    rows = database.value(f"""
        INSERT INTO events
        SELECT {index}, position, "user", item, time, CASE
            WHEN omission IS NOT NULL THEN omission
            WHEN coalesce(item, '') = '' THEN {Omission.NO_ITEM}
            WHEN {header if roles.user.name and roles.user.sample else "false"} THEN {Omission.REPEATED_HEADER}
            WHEN "user" IS NULL OR "user" IN ({anonymous}) THEN {Omission.ANONYMOUS}
        END
        FROM (
            SELECT position, {roles.user.sql} AS "user", {roles.item.sql} AS item, {time} AS time,
                {table.omission} AS omission
            FROM {table.sql}
        )
    """)
    last = database.value(f"SELECT coalesce(max(position), 0) FROM events WHERE part = {index}")
    for row, user in database.rows(f"""
        SELECT rowid, "user" FROM events
        WHERE part = {index} AND position = {last} AND regexp_full_match("user", '(?i)(grand )?totals?:?')
    """):
        if database.value(f'SELECT count(*) FROM events WHERE part = {index} AND "user" = {literal(user)}') == 1:
            database.rows(f"UPDATE events SET omission = {Omission.TOTALS} WHERE rowid = {row}")
    return _Part(table, roles, rows, last)


def _sort(database: Database, name: str, clock: Clock) -> Log:
    for column, table in (('"user"', "users"), ("item", "items")):
        database.rows(f"""
            CREATE TABLE {table} AS SELECT id, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS code
            FROM (SELECT DISTINCT {column} AS id FROM events WHERE omission IS NULL)
        """)
    # The keys are as narrow as they can be: a few more bytes double the time of the sort.
    codes = database.connection.execute(f"""
        SELECT users.code AS "user", items.code AS item, whole IS NOT NULL AS is_timed
        FROM (
            SELECT rowid::UINTEGER AS arrival, "user", item, ({clock.whole})::BIGINT AS whole,
                try_cast(({clock.fraction}) * 1e9 AS INTEGER) AS fraction
            FROM events WHERE omission IS NULL
        ) AS events
        JOIN users ON users.id = events."user" JOIN items ON items.id = events.item
        ORDER BY users.code, whole, fraction, arrival
    """).fetchnumpy()
    is_timed = np.asarray(codes["is_timed"], bool)
    users, items = (np.asarray(codes[column])[is_timed] for column in ("user", "item"))
    lengths, counts = np.bincount(users), np.bincount(items)

    def ids(table: str, events: Ints) -> tuple[str, ...]:
        """Those that still have an event, now that unreadable times are gone."""
        every = database.connection.execute(f"SELECT id FROM {table} ORDER BY code").fetchnumpy()["id"]
        return tuple(every[np.flatnonzero(events)])

    renumbered = (np.cumsum(counts > 0, dtype=np.int32) - 1)[items]
    histories = Histories.from_lengths(renumbered, lengths[lengths > 0])
    return Log(name, list(ids("users", lengths)), Catalogue(ids("items", counts)), histories)


def _left_out(database: Database, index: int, part: _Part) -> list[_LeftOut]:
    groups = database.rows(f"""
        SELECT omission, sum(count), count(*), min(position, {_LINES_SHOWN})
        FROM (
            SELECT omission, position, count(*) AS count FROM events
            WHERE part = {index} AND omission IS NOT NULL GROUP BY ALL
        )
        GROUP BY omission ORDER BY omission
    """)
    positions = [position for *_, shown in groups for position in shown]
    lines = dict(zip(positions, part.table.locate(positions, part.last_position), strict=True))
    entries = []
    for code, count, distinct, shown in groups:
        where = f"{part.table.unit}{'s' if distinct > 1 else ''} " + ", ".join(str(lines[row]) for row in shown)
        if distinct > len(shown):
            where += f" and {distinct - len(shown):,} more"
        note = f"{part.table.name}: left out {counted(count, 'row')} with {Omission(code).reason} ({where})."
        entries.append(_LeftOut(Omission(code), count, note))
    return entries


def _refuse_if_damaged(database: Database, left_out: Sequence[_LeftOut], rows: int, max_share: float) -> None:
    faults = [entry for entry in left_out if entry.omission.is_fault]
    bad = sum(entry.count for entry in faults)
    rows -= sum(entry.count for entry in left_out if entry.omission == Omission.EMPTY)
    if bad <= max_share * rows:
        return
    worst = max(faults, key=lambda entry: entry.count)
    advice = "mend them, or raise --max-bad-share to go on without them"
    if worst.omission == Omission.NO_TIME:
        example = database.rows(f"SELECT time FROM events WHERE omission = {Omission.NO_TIME} AND time <> '' LIMIT 1")
        if example:
            advice = f"for times like {example[0][0][:60]!r} give --time-format or --time-column; otherwise {advice}"
    found = worst.note.replace("left out ", "").removesuffix(".")
    raise RecwardenError(f"{bad:,} of {counted(rows, 'row')} cannot be used. {found}: {advice}")
