"""Adding up the ledger, which is kept by day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import cache
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec import Struct

from cardhour.store import keys, reading
from cardhour.store.base import Database
from cardhour.store.keys import JOIN

Group = tuple[str, ...]
Amounts = Counter[str]  # by unit: `seconds` of GPU time, and `cost` in billing units
_Periods = list[tuple[str, Iterable[tuple[str, int | str | None]]]]  # each with its fields and their amounts
_WORTH_NAMING = 200  # fields; asking for more by name is slower than reading them all


class Series(NamedTuple):
    cluster: str
    queue: str
    project: str
    owner: str
    gpu_type: str


class _MonthSum(Struct):
    """Of a past month's days. It is made again when they have changed."""

    version: int
    amounts: dict[str, int]  # by the ledger's field


class Usage:
    def __init__(self, database: Database) -> None:
        self._db, self._redis = database, database.redis

    def sums(
        self, first: date | None, last: date | None, group_of: Callable[[Series], Group | None], by_day: bool
    ) -> dict[tuple[str, Group], Amounts]:
        """By day or else by month, and by group. A series with no group is left out."""

        @cache
        def place_of(field: str) -> tuple[Group, str] | None:
            *labels, unit = field.split(JOIN)
            group = group_of(Series(*labels))
            return None if group is None else (group, unit)

        sums: dict[tuple[str, Group], Amounts] = defaultdict(Counter)
        for month, days in self._days_by_month().items():
            wanted = [day for day in days if str(first or "") <= day <= str(last or keys.LAST)]
            if wanted == days and self._is_past(month):
                amounts = self._month_sum(month, days)
                fields = [field for field in amounts if place_of(field)]
                periods = self._some_fields(days, fields) if by_day else [(month, amounts.items())]
            else:
                periods = self._all_fields(wanted)
            for period, pairs in periods:
                totals: Counter[tuple[Group, str] | None] = Counter()
                for field, amount in pairs:
                    if amount:
                        totals[place_of(field)] += int(amount)
                for place, total in totals.items():
                    if place:
                        group, unit = place
                        sums[period if by_day else month, group][unit] += total
        return sums

    def totals(self, unit: str) -> dict[Series, int]:
        """All usage ever. After a correction downwards, a figure waits at its peak until it is passed."""
        with self._redis.pipeline() as pipe:
            totals, peaks = pipe.hgetall(keys.USAGE).hgetall(keys.USAGE_PEAKS).execute()
        return {
            Series(*field.split(JOIN)[:-1]): max(int(amount), int(peaks.get(field, 0)))
            for field, amount in totals.items()
            if field.endswith(JOIN + unit)
        }

    def sum_past_months(self) -> None:
        """So that no report has to."""
        for month, days in self._days_by_month().items():
            if self._is_past(month):
                self._month_sum(month, days)

    def _days_by_month(self) -> dict[str, list[str]]:
        days = self._redis.zrange(keys.DAYS, 0, -1)
        return {month: list(own) for month, own in groupby(days, key=lambda day: day[:7])}

    def _is_past(self, month: str) -> bool:
        return month < datetime.now(self._db.zone).strftime("%Y-%m")

    def _month_sum(self, month: str, days: list[str]) -> dict[str, int]:
        with self._redis.pipeline() as pipe:
            counted, stored = pipe.hget(keys.MONTH_VERSIONS, month).hget(keys.MONTH_SUMS, month).execute()
        version, kept = int(counted or 0), reading.decode_or_none(_MonthSum, month, stored)
        if kept and kept.version == version:
            return kept.amounts
        # The days are listed again after the version, so that a day that has just been added is not missed.
        days = self._days_by_month().get(month, days)
        amounts: Counter[str] = Counter()
        for _, pairs in self._all_fields(days):
            for field, amount in pairs:
                amounts[field] += int(amount or 0)
        self._redis.hset(keys.MONTH_SUMS, month, msgspec.json.encode(_MonthSum(version, dict(amounts))))
        return amounts

    def _all_fields(self, days: list[str]) -> _Periods:
        with self._redis.pipeline(transaction=False) as pipe:
            for day in days:
                pipe.hgetall(keys.ledger(day))
            return [(day, fields.items()) for day, fields in zip(days, pipe.execute(), strict=True)]

    def _some_fields(self, days: list[str], fields: list[str]) -> _Periods:
        if not fields:
            return []
        if len(fields) > _WORTH_NAMING:
            return self._all_fields(days)
        with self._redis.pipeline(transaction=False) as pipe:
            for day in days:
                pipe.hmget(keys.ledger(day), fields)
            return [
                (day, zip(fields, values, strict=True))
                for day, values in zip(days, pipe.execute(), strict=True)
            ]
