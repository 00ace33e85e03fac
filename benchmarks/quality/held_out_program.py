"""The data of `agenda`, the program for cases/people-held-out/.

Whoever tunes the prompts, hints or seeds must not read this file.
"""

from datetime import date, timedelta

# No fixed number of days back is always in the month before this one.
_LAST_MONTH = date.today().replace(day=1) - timedelta(1)

AGENDA = {
    "groceries": '["oats", "pepper", "tomatoes", "cheddar", "lemons", "honey"]',
    "todos": '["oil the gate", "get penguin game tickets", "sort the photos"]',
    "money": """[
    {"what": "bakery", "category": "food", "amount": 13, "day": date({day -75:args})},
    {"what": "tent", "category": "gear", "amount": 140, "day": date({day -66:args})},
    {"what": "market", "category": "food", "amount": 57, "day": date(LAST_MONTH, 6)},
    {"what": "deli", "category": "food", "amount": 26.5, "day": date(LAST_MONTH, 13)},
    {"what": "backpack", "category": "gear", "amount": 64, "day": date({day -14:args})},
    {"what": "loafers", "category": "shoes", "amount": 410, "day": date({day -6:args})},
    {"what": "trainers", "category": "shoes", "amount": 365, "day": date({day -4:args})},
    {"what": "headlamp", "category": "gear", "amount": 32, "day": date({day -2:args})},
    {"what": "taxi", "category": "transport", "amount": 18, "day": date({day -1:args})},
    {"what": "cinema", "category": "fun", "amount": 11.25, "day": date({day -1:args})},
    {"what": "bakery", "category": "food", "amount": 7, "day": date({day +0:args})},
]""".replace("LAST_MONTH", f"{_LAST_MONTH.year}, {_LAST_MONTH.month}"),
    "reminders": """[  # when is None if I gave no time
    {"what": "buy a light bulb", "when": None},
    {"what": "email the landlord", "when": datetime({day +11:args}, 10, 0)},
]""",
    "calendar": """[  # a weekday or a date means the next one after today
    {"what": "opera", "when": datetime({day -40:args}, 19, 0)},
    {"what": "staff meeting", "when": datetime({day +0:args}, 14, 0)},
    {"what": "client meeting", "when": datetime({day +0:args}, 15, 30)},
    {"what": "trash pickup", "when": datetime({day +0:args}, 17, 0)},
    {"what": "club meeting", "when": datetime({day 03-05:args}, 18, 0)},
    {"what": "bachelorette party", "when": datetime({day 04-15:args}, 20, 0)},
    {"what": "dentist", "when": datetime({day 04-23:args}, 13, 0)},
    {"what": "golf", "when": datetime({day 06-23:args}, 13, 0)},
    {"what": "picnic", "when": datetime({day 06-23:args}, 17, 0)},
]""",
}
