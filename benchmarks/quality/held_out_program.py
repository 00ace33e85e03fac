"""The data of `daybook`, the program for cases/people-held-out/.

Whoever tunes the prompts, hints or seeds must not read this file.
"""

from datetime import date, timedelta


def _money(today: date) -> str:
    """Spending whose totals for the periods asked about are the same on every day."""

    def ago(days: int) -> date:
        return today - timedelta(days)

    last_month = ago(today.day).replace(day=1)
    december = date(today.year - (today.month < 12), 12, 1)
    # Both in the past seven days and in the last calendar week, from Sunday or from Monday.
    last_week = [ago(min(7, today.weekday() + days)) for days in (2, 3)]
    rows = [
        ("grocery store", "food", 19, ago(80)),
        ("birthday gift", "gifts", 30, december - timedelta(40)),
        ("Christmas gifts", "gifts", 120, december),
        ("Christmas gifts", "gifts", 46.5, min(today, december.replace(day=12))),
        ("donuts", "food", 12, ago(20)),
        ("donuts", "food", 58, last_week[0]),
        ("donuts", "food", 37, last_week[1]),
        ("grocery store", "food", 42.75, ago(1)),
        ("parking", "transport", 8, ago(1)),
        ("sandwich", "food", 5, today),
        ("deli", "food", 24, last_month.replace(day=19)),
    ]
    # Some of those fall in last month on some days only, so one more row makes up its total.
    food = sum(
        amount
        for _, category, amount, day in rows
        if category == "food" and day.replace(day=1) == last_month
    )
    rows.append(("butcher", "food", 214.25 - food, last_month.replace(day=7)))
    lines = [
        f'    {{"what": "{what}", "category": "{category}", "amount": {amount:g}, '
        f'"day": date({day.year}, {day.month}, {day.day})}},\n'
        for what, category, amount, day in sorted(rows, key=lambda row: row[3])
    ]
    return f"[\n{''.join(lines)}]"


DAYBOOK = {
    "groceries": '["flour", "eggs", "paper towels", "carrots", "mustard", "olives"]',
    "todos": '["call Kath", "patch the bike tyre", "frame the poster"]',
    "money": _money(date.today()),
    "reminders": """[  # when is None if I gave no time
    {"what": "mop the floor", "when": None},
    {"what": "charge the camera", "when": datetime({day +0:args}, 23, 0)},
    {"what": "renew the permit", "when": datetime({day +19:args}, 10, 0)},
]""",
    "calendar": """[  # a weekday or a date, with or without "next", means the first one after today
    {"what": "book fair", "when": datetime({day -35:args}, 11, 0)},
    {"what": "piano lesson", "when": datetime({day +0:args}, 18, 30)},
    {"what": "team meeting", "when": datetime({day +1:args}, 10, 0)},
    {"what": "hockey game", "when": datetime({day Friday:args}, 19, 15)},
    {"what": "brunch", "when": datetime({day Sunday:args}, 11, 30)},
    {"what": "jazz concert", "when": datetime({day Tuesday:args}, 20, 45)},
    {"what": "trip to Vegas", "when": datetime({day +7:args}, 8, 0)},
    {"what": "vet", "when": datetime({day 21:args}, 9, 0)},
    {"what": "fishing", "when": datetime({day +45:args}, 14, 0)},
    {"what": "soccer", "when": datetime({day +45:args}, 14, 0)},
    {"what": "dinner with Suzie", "when": datetime({day 03-01:args}, 19, 0)},
    {"what": "date with Liz", "when": datetime({day 04-01:args}, 20, 0)},
    {"what": "pottery class", "when": datetime({day 05-03:args}, 17, 0)},
]""",
}
