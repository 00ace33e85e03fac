"""What write-back may import, and what an edit may use without importing."""

READY_NAMES = {
    "date": "datetime.date",
    "datetime": "datetime.datetime",
    "time": "datetime.time",
    "timedelta": "datetime.timedelta",
    "timezone": "datetime.timezone",
    "Decimal": "decimal.Decimal",
    "ZoneInfo": "zoneinfo.ZoneInfo",
    "dataclass": "dataclasses.dataclass",
}
