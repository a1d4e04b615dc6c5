"""Reading times are whole microseconds since 1970, in UTC."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000


def to_datetime(microseconds: int) -> datetime:
    return EPOCH + MICROSECOND * int(microseconds)


def to_microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND
