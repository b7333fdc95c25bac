"""Times, however they are written, as keys to sort by. All of it works on the text column `time` of `events`."""

from dataclasses import dataclass

import duckdb

from recwarden.data.database import Database, literal
from recwarden.data.options import DateOrder, LogOptions
from recwarden.errors import RecwardenError


@dataclass(frozen=True)
class Clock:
    """SQL for a time's sort key, in two parts because no one number holds nanoseconds and fractions alike."""

    whole: str
    """NULL where the time is unreadable."""
    fraction: str = "0"
    description: str = ""


_NUMBER = """CASE
    WHEN contains(time, ':') THEN NULL
    WHEN contains(time, ',') THEN if(regexp_full_match(time, '\\d{4,},\\d+'), replace(time, ',', '.')::DOUBLE, NULL)
    ELSE try_cast(time AS DOUBLE)
END"""
_HAS_FRACTION = "(contains(time, '.') OR contains(time, ','))"
_DECIMAL = "regexp_full_match(time, '\\d+[.,]\\d+')"
_DECIMAL_PARTS = "string_split(replace(time, ',', '.'), '.')"
_DECIMALS = Clock(
    f"""CASE
        WHEN NOT {_HAS_FRACTION} THEN try_cast(time AS BIGINT)
        WHEN {_DECIMAL} AND ({_NUMBER}) IS NOT NULL THEN try_cast({_DECIMAL_PARTS}[1] AS BIGINT)
        ELSE try_cast(floor({_NUMBER}) AS BIGINT)
    END""",
    f"""CASE
        WHEN NOT {_HAS_FRACTION} THEN 0
        WHEN {_DECIMAL} THEN ('0.' || {_DECIMAL_PARTS}[2])::DOUBLE
        ELSE ({_NUMBER}) - floor({_NUMBER})
    END""",
)

# From 1989 to 2103, an epoch's size tells its unit: seconds, milliseconds, microseconds or nanoseconds.
_MICROSECONDS_PER_UNIT = "CASE {} END".format(
    " ".join(f"WHEN number BETWEEN 6e{8 + power} AND 42e{8 + power} THEN 1e{6 - power}" for power in (0, 3, 6, 9))
)

_YEAR_LAST = r"^([A-Za-z]+,? )?\d\d?([./] ?\d\d?[./] ?\d\d|-\d\d?-\d{4})"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\w+[-./ ]+\w+[-./, ]+\d+)"
    r"(?:[ ,T:]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:[ \x{202f}]?([ap])m\b)? ?(.*))?$"
)
_BELOW_MICROSECONDS = (
    r"CASE WHEN strlen(time) > 26 THEN ('0.0' || regexp_extract(time, ':\d\d[.,]\d{6}(\d+)', 1))::DOUBLE ELSE 0 END"
)


def choose_clock(database: Database, options: LogOptions) -> Clock:
    if options.time_format:
        return _by_pattern(database, options.time_format)
    [(numbers, epochs, units, fractions, dates, year_last)] = database.rows(f"""
        SELECT count(number), count(unit), count(DISTINCT unit),
            count(*) FILTER (number IS NOT NULL AND {_HAS_FRACTION}),
            count(*) FILTER (CASE WHEN number IS NULL THEN regexp_matches(time, '\\d\\D+\\d') END),
            count(*) FILTER (CASE WHEN number IS NULL THEN regexp_matches(time, '{_YEAR_LAST}') END)
        FROM (
            SELECT *, {_MICROSECONDS_PER_UNIT} AS unit
            FROM (SELECT time, {_NUMBER} AS number FROM events WHERE omission IS NULL)
        )
    """)
    # Numbers that are mostly not epochs are positions or counters, and cannot be set against dates or rescaled.
    are_epochs = epochs > 0.9 * numbers
    if (numbers >= dates and not are_epochs) or (units == 1 and not dates):
        return _DECIMALS if fractions else Clock("try_cast(time AS BIGINT)")
    order = options.date_order or (_date_order(database) if year_last else None)
    whole = _date(order)
    described = f"Dates were read {order}." if year_last else ""
    if not epochs:
        return Clock(whole, _BELOW_MICROSECONDS, described)
    microseconds = f"({_NUMBER}) * {_MICROSECONDS_PER_UNIT.replace('number', f'({_NUMBER})')}"
    # Nanoseconds have more digits than a double, so what lies below a microsecond is taken from the text.
    nanoseconds = "regexp_full_match(time, '\\d{18,19}')"
    return Clock(
        f"CASE WHEN {nanoseconds} THEN time[:-4]::BIGINT ELSE coalesce(round({microseconds})::BIGINT, {whole}) END",
        f"CASE WHEN {nanoseconds} THEN ('0.0' || time[-3:])::DOUBLE ELSE {_BELOW_MICROSECONDS} END",
        f"{described} Times in different units were put on one scale.".strip() if units > 1 else described,
    )


def _by_pattern(database: Database, pattern: str) -> Clock:
    whole = f"epoch_us(try_strptime(time, {literal(pattern)}))"
    try:
        database.rows(f"SELECT {whole} FROM events LIMIT 1")
    except duckdb.Error:
        raise RecwardenError(f"--time-format {pattern!r} is not a strptime pattern like '%d/%m/%Y %H:%M'") from None
    return Clock(whole)


def _date(order: DateOrder | None) -> str:
    """Microseconds since 1970. A time without a zone is taken as UTC."""
    days = ["%d %b", "%d %B", "%b %d", "%B %d"]
    days += {"day-first": ["%d %m"], "month-first": ["%m %d"], None: []}[order]
    patterns = [f"{day} {year}" for day in days for year in ("%y", "%Y")]
    words = "regexp_replace(piece.day, '[-./, ]+', ' ', 'g')"
    # 26-03-14 may have its year at either end, so it needs a pattern.
    day = f"""CASE
        WHEN regexp_matches(piece.day, '^\\d{{4}}') THEN try_strptime({words}, ['%Y %m %d', '%Y %b %d'])
        WHEN NOT regexp_full_match(piece.day, '\\d+-\\d+-\\d\\d') THEN try_strptime({words}, {patterns})
    END"""
    hour = "coalesce(try_cast(piece.hour AS INTEGER), 0)"
    iso = f"""strftime({day}, '%Y-%m-%d ') || printf(
        '%02d:%s:%s%s',
        if(piece.half = '', {hour}, {hour} % 12 + if(lower(piece.half) = 'p', 12, 0)),
        lpad(piece.minute, 2, '0'),
        if(piece.second = '', '00', replace(piece.second, ',', '.')),
        CASE WHEN piece.zone IN ('', 'Z') THEN '+00' WHEN piece.zone[1] IN ('+', '-') THEN piece.zone
            ELSE ' ' || piece.zone END
    )"""
    parts = f"regexp_extract(time, '{_PARTS}', ['day', 'hour', 'minute', 'second', 'half', 'zone'])"
    # The cast alone would read 01-02-26 as the year 1, and would lend one row's named zone to the rows after it.
    return f"""epoch_us(try_cast(CASE
        WHEN regexp_full_match(time, '\\d{{4}}-\\d\\d-\\d\\d[ T]\\d\\d:\\d\\d:[\\d.]+(Z|[-+][\\d:]+)?') THEN time
        ELSE list_transform([{parts}], lambda piece: {iso})[1]
    END AS TIMESTAMPTZ))"""


def _date_order(database: Database) -> DateOrder:
    """The reading that makes sense of more dates. Where both do, it matters only if the histories would differ."""
    database.rows(f"""
        CREATE TABLE readings AS
        SELECT rowid AS id, "user", {_date("day-first")} AS by_day, {_date("month-first")} AS by_month
        FROM events WHERE omission IS NULL
    """)
    [(by_day, by_month)] = database.rows("SELECT count(by_day), count(by_month) FROM readings")
    differing = by_day == by_month and database.rows("""
        SELECT id FROM readings
        QUALIFY row_number() OVER (PARTITION BY "user" ORDER BY by_day, id)
            <> row_number() OVER (PARTITION BY "user" ORDER BY by_month, id)
        ORDER BY id LIMIT 1
    """)
    database.rows("DROP TABLE readings")
    if differing:
        example = database.value(f"SELECT time FROM events WHERE rowid = {differing[0][0]}")
        raise RecwardenError(
            f"dates such as {example!r} put the events in one order if the day comes first, and in another if the "
            "month does: give --date-order day-first or --date-order month-first"
        )
    return "day-first" if by_day >= by_month else "month-first"
