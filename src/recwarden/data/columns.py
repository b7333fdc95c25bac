"""Which columns hold the user, the item and the time."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from recwarden.data.options import Column, LogOptions
from recwarden.data.table import Field, Table
from recwarden.errors import RecwardenError


def _ids(nouns: str) -> list[str]:
    """An id column goes before a bare noun, which beside it tends to hold a name."""
    return [noun + ending for ending in ("id", "idx", "") for noun in nouns.split()]


# Each list is in order of preference, and spelled as `plain` leaves a name.
USERS = [*_ids("user customer visitor member reviewer client account profile"), "uid", "username"]
SESSIONS = [*_ids("session"), "usersession", "sid"]
ITEMS = [
    *_ids("item product movie article track song video book game content business sku"),
    *("iid", "aid", "asin", "parentasin", "isbn", "stockcode", "items", "itemids", "history", "sequence", "events"),
]
TIMES = [
    *("timestamp", "ts", "eventtimestamp", "eventtime", "datetime", "unixtime", "unixreviewtime", "timestampms"),
    *("time", "createdat", "occurredat", "eventdate", "invoicedate", "date", "tdat", "timestamps", "times"),
]
_NEVER_TIMES = {
    *USERS,
    *SESSIONS,
    *ITEMS,
    *("", "rating", "score", "weight", "label", "price", "quantity", "type", "event", "eventtype", "action"),
    *("category", "title", "name"),
}
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b.*|\d{4}-\d\d-\d\dT.*|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}\b.*")
_EPOCH = re.compile(r"\d{9,19}([.,]\d+)?")
_CLOCK = re.compile(r"\d\d?:\d\d.*")


@dataclass(frozen=True)
class Roles:
    user: Field
    item: Field
    time: Sequence[Field]
    """No field for file order, one, or a date and a time of day."""
    description: str


def plain(name: str) -> str:
    """A column's name without its case, its punctuation, or a RecBole type.

    >>> plain("User ID"), plain("item_id:token"), plain("Time (UTC)")
    ('userid', 'itemid', 'time')
    """
    return re.sub(r":(token|float)(_seq)?$|\(.*\)\s*$|[\W_]", "", name.casefold())


def find(table: Table, names: Iterable[str]) -> Field | None:
    """The field with the earliest of `names`. A nested field also answers to the last part of its name."""
    for name in names:
        for spelling in (plain, lambda dotted: plain(dotted.rpartition(".")[2])):
            found = [field for field in table.fields if field.name is not None and spelling(field.name) == name]
            if len(found) > 1:
                raise RecwardenError(
                    f"{table.name} has {len(found)} columns called {name!r} among {listing(table)}: pick one by its "
                    "position, with --user-column, --item-column or --time-column"
                )
            if found:
                return found[0]
    return None


def listing(table: Table) -> str:
    if table.fields[0].name is None:
        return f"{len(table.fields)} columns without a header"
    return ", ".join(repr(field.name) for field in table.fields)


def choose_roles(table: Table, options: LogOptions) -> Roles:
    user = _given(table, options.user_column)
    item = _given(table, options.item_column)
    time = [] if options.file_order else [field for field in [_given(table, options.time_column)] if field]
    has_header = table.fields[0].name is not None
    assumed = not has_header and not (user or item)
    if has_header:
        user = user or _user_or_session(table, options)
        item = item or find(table, ITEMS)
    else:
        free = (field for field in table.fields[:2] if field not in (user, item, *time) and not _holds(field, _DATE))
        user = user or next(free, None)
        item = item or next(free, None)
    if user is None or item is None:
        role = "user" if user is None else "item"
        raise RecwardenError(f"{table.name} has no {role} column among {listing(table)}: pick it with --{role}-column")
    if not time and not options.file_order:
        time = _time(table, user, item)
    if len({field.sql for field in (user, item, *time)}) < 2 + len(time):
        raise RecwardenError(f"{table.name}: the user, the item and the time must be different columns")

    def label(field: Field) -> str:
        # An unfamiliar name may be the first row of data, which a report must not show.
        familiar = {*_NEVER_TIMES, *TIMES, "timeframe", *map(plain, options.column_names)}
        if field.name and {plain(field.name), plain(field.name.rpartition(".")[2])} & familiar:
            return repr(field.name)
        return f"column {table.fields.index(field) + 1}"

    order = f"ordered by {' and '.join(map(label, time))}" if time else "in the order of the rows"
    doubt = " (assumed; if not, give --user-column and --item-column)" if assumed else ""
    return Roles(user, item, time, f"user {label(user)}, item {label(item)}{doubt}, {order}")


def _given(table: Table, column: Column | None) -> Field | None:
    if column is None:
        return None
    named = [field for field in table.fields if field.name == column]
    if len(named) == 1:
        return named[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(table.fields):
        return table.fields[int(column) - 1]
    if field := find(table, [plain(str(column))]):
        return field
    raise RecwardenError(f"{table.name} has no column {column!r} among {listing(table)}")


def _user_or_session(table: Table, options: LogOptions) -> Field | None:
    """Where most visitors are not signed in, the histories are sessions."""
    user = find(table, USERS)
    if user and not _mostly(user.sample, lambda value: not value or value in options.anonymous):
        return user
    return find(table, SESSIONS) or user


def _time(table: Table, user: Field, item: Field) -> list[Field]:
    others = [field for field in table.fields if field not in (user, item)]
    if user.name is None:
        others = [field for field in others if any(field.sample)]
        times = [field for field in others if _holds(field, _DATE) or _holds(field, _EPOCH)]
        if len(times) == 1:
            return times
    else:
        # Diginetica's `timeframe` restarts with each session, so it cannot order a user's events.
        time = find(table, ["timeframe", *TIMES] if plain(user.name) in SESSIONS else TIMES)
        if time and _holds(time, _CLOCK) and (day := find(table, ["date", "eventdate", "day"])):
            return [day, time]
        if time:
            return [time]
        others = [field for field in others if plain((field.name or "").rpartition(".")[2]) not in _NEVER_TIMES]
    if not others or (item.is_list and not any(field.is_list for field in others)):
        return []
    raise RecwardenError(
        f"{table.name}: cannot tell which of {listing(table)} is the time: pick it with --time-column, or give "
        "--file-order if the rows are oldest first, or --format seq if each line is a whole history"
    )


def _holds(field: Field, pattern: re.Pattern[str]) -> bool:
    return _mostly([value for value in field.sample if value], pattern.fullmatch)


def _mostly(values: Sequence[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) > len(values)
