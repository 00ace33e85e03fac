"""The programs that the requests are put to: a seed or plain_lists.py, most with data added."""

import re
from datetime import date, timedelta
from itertools import islice, product
from pathlib import Path

from days import with_days
from held_out_program import DAYBOOK

from selfmod.paths import seeds_folder

HOUSEHOLD = {
    "groceries": '["milk", "rye bread", "lentils", "coffee", "spinach"]',
    "todos": '["renew passport", "call the plumber", "book eye test", "return library books"]',
    "notes": '["the boiler was serviced in March", "parking space is number 41"]',
    "birthdays": '{"Maya": date(1990, 6, 14), "Dad": date(1958, 11, 2), "Leo": date(2016, 6, 30)}',
    "pantry": '{"rice": 3, "pasta": 1, "tinned tomatoes": 6, "oats": 2}',
}
EXPENSES = {
    "expenses": """[
    Expense(date(2025, 2, 1), Decimal("900"), "housing", "rent"),
    Expense(date(2025, 2, 11), Decimal("14.20"), "food", "pizza"),
    Expense(date(2025, 2, 20), Decimal("38"), "transport", "train ticket"),
    Expense(date(2025, 3, 4), Decimal("61.35"), "food", "supermarket"),
    Expense(date(2025, 3, 9), Decimal("22"), "fun", "cinema"),
    Expense(date(2025, 3, 15), Decimal("17.50"), "transport", "taxi"),
]""",
    "budgets": '{"food": Decimal("300"), "fun": Decimal("80")}',
}
PORTFOLIO = {
    "trades": """[
    Trade(date(2024, 4, 8), "VTI", Decimal("10"), Decimal("250")),
    Trade(date(2024, 9, 3), "MSFT", Decimal("4"), Decimal("410")),
    Trade(date(2025, 1, 21), "VTI", Decimal("7"), Decimal("295")),
    Trade(date(2025, 2, 14), "KO", Decimal("30"), Decimal("68")),
]""",
    "prices": '{"VTI": Decimal("301"), "MSFT": Decimal("425"), "KO": Decimal("70")}',
}

# For the requests that people wrote. Their answers hold on whatever day they are run.
PLANNER = {
    "groceries": '["rice", "coffee", "spinach", "yoghurt"]',
    "todos": '["car wash", "bathroom painting", "renew passport"]',
    "money": """[
    {"what": "Cash App", "category": "transfers", "amount": 70, "day": date({day -45:args})},
    {"what": "Starbucks", "category": "food", "amount": 9, "day": date({day -24:args})},
    {"what": "Starbucks", "category": "food", "amount": 6.5, "day": date({day -5:args})},
    {"what": "supermarket", "category": "food", "amount": 48, "day": date({day -4:args})},
    {"what": "Starbucks", "category": "food", "amount": 4.75, "day": date({day -2:args})},
    {"what": "Cash App", "category": "transfers", "amount": 35, "day": date({day +0:args})},
]""",
    "reminders": """[  # when is None if I gave no time
    {"what": "water the ferns", "when": None},
    {"what": "phone Grandma", "when": datetime({day +12:args}, 18, 0)},
]""",
    "calendar": """[  # a weekday or a date means the next one
    {"what": "dinner party", "when": datetime(2019, 1, 21, 19, 0)},
    {"what": "budget meeting", "when": datetime({day +1:args}, 10, 0)},
    {"what": "yoga", "when": datetime({day +3:args}, 18, 0)},
    {"what": "board meeting", "when": datetime({day +9:args}, 14, 0)},
    {"what": "inauguration of Sam's shop", "when": datetime({day +20:args}, 11, 0)},
]""",
}
ORGANISER = {
    "groceries": '["milk", "fries", "bread", "apples", "eggs"]',
    "todos": '["mop the bathroom floor", "return library books", "fix the shelf"]',
    "money": """[
    {"what": "boots", "category": "shoes", "amount": 85, "day": date({day -50:args})},
    {"what": "Shell", "category": "gas", "amount": 44, "day": date({day -33:args})},
    {"what": "sushi", "category": "eating out", "amount": 52, "day": date({day -27:args})},
    {"what": "Shell", "category": "gas", "amount": 38, "day": date({day -10:args})},
    {"what": "pizza", "category": "eating out", "amount": 21.5, "day": date({day -9:args})},
    {"what": "sandals", "category": "shoes", "amount": 40, "day": date({day -8:args})},
    {"what": "Texaco", "category": "gas", "amount": 29, "day": date({day -6:args})},
    {"what": "tacos", "category": "eating out", "amount": 16, "day": date({day -5:args})},
]""",
    "reminders": """[  # when is None if I gave no time
    {"what": "clean the gutters", "when": None},
    {"what": "renew the insurance", "when": datetime({day +16:args}, 9, 0)},
]""",
    "calendar": """[  # a weekday or a date means the next one
    {"what": "dinner party", "when": datetime({day +0:args}, 19, 30)},
    {"what": "haircut", "when": datetime({day Tuesday:args}, 11, 0)},
    {"what": "sales meeting", "when": datetime({day Wednesday:args}, 9, 30)},
    {"what": "design meeting", "when": datetime({day Wednesday:args}, 15, 0)},
    {"what": "doctor", "when": datetime({day 12:args}, 16, 0)},
    {"what": "lake swim", "when": datetime({day 01-01:args}, 13, 0)},
    {"what": "parent teacher conference", "when": datetime({day 03-07:args}, 17, 0)},
    {"what": "spring fair", "when": datetime({day 05-01:args}, 14, 0)},
]""",
}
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


def _library() -> dict[str, str]:
    """Large enough to be folded for any model."""
    titles = product(
        "Silent Amber Hollow Distant Broken Winter Golden Hidden Last Painted".split(),  # noqa: SIM905
        "Harbor Orchard Lantern River Garden Tower Letter Island Mirror Road".split(),  # noqa: SIM905
        range(1, 31),
    )
    authors = ["Okafor", "Lindqvist", "Tanaka", "Moreau", "Castillo", "Novak", "Haddad"]
    books = [
        {
            "title": f"{first} {second} {volume}",
            "author": authors[at % 7],
            "pages": 120 + at * 37 % 500,
            "read": at % 3 == 0,
        }
        for at, (first, second, volume) in enumerate(titles)
    ]
    books[412] = {"title": "Middlemarch", "author": "Eliot", "pages": 880, "read": False}
    books[977] = {"title": "Beloved", "author": "Morrison", "pages": 324, "read": False}
    books[1630] = {"title": "Solaris", "author": "Lem", "pages": 204, "read": True}
    books[2215] = {"title": "Persuasion", "author": "Austen", "pages": 249, "read": False}
    syllables = ["ka", "lo", "mi", "ren", "ta", "vo", "shi", "na", "du", "bel", "or"]
    names = ["".join(parts).title() for parts in islice(product(syllables, repeat=3), 1_200)]
    names[300], names[850] = "Priya Nair", "Tomas Berg"
    phones = [f'    "{name}": "555-{1000 + at}",\n' for at, name in enumerate(names)]
    rows = [f"    {book!r},\n".replace("'", '"') for book in books]
    return {"books": f"[\n{''.join(rows)}]", "phones": f"{{\n{''.join(phones)}}}"}


def source(name: str) -> str:
    match name:
        case "household":
            return _filled("plain_lists", HOUSEHOLD)
        case "expenses":
            return _filled("expenses", EXPENSES)
        case "portfolio":
            return _filled("portfolio", PORTFOLIO)
        case "library":
            return _filled("blank", _library())
        case "planner":
            return _with_calendar(PLANNER)
        case "organiser":
            return _with_calendar(ORGANISER)
        case "agenda":
            return _with_calendar(AGENDA)
        case "daybook":
            return _with_calendar(DAYBOOK)
    return _filled(name, {})


def _with_calendar(literals: dict[str, str]) -> str:
    """plain_lists.py, whose `search` also looks in the two lists that it gains."""
    text = with_days(_filled("plain_lists", literals))
    text = text.replace("import date\n", "import date, datetime\n", 1)
    return text.replace("*money]", "*money, *reminders, *calendar]", 1)


def _filled(seed: str, literals: dict[str, str]) -> str:
    folder = Path(__file__).parent if seed == "plain_lists" else seeds_folder()
    text = (folder / f"{seed}.py").read_text(encoding="utf-8")
    if "date(" in "".join(literals.values()) and "import date" not in text:
        text = text.replace("import sys\n", "import sys\nfrom datetime import date\n", 1)
    for name, literal in literals.items():
        text, found = re.subn(rf"(?m)^({name}: .* = )(\[\]|{{}})", rf"\g<1>{literal}", text)
        if not found:
            text = text.replace("\n\n\ndef ", f"\n{name} = {literal}\n\n\ndef ", 1)
    return text
