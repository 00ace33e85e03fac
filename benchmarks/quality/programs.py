"""The programs that the requests are put to: each a seed, most of them with data added."""

import re
from itertools import islice, product

from selfmod.places import seeds_folder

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
            return _filled("assistant", HOUSEHOLD)
        case "expenses":
            return _filled("expenses", EXPENSES)
        case "portfolio":
            return _filled("portfolio", PORTFOLIO)
        case "library":
            return _filled("blank", _library())
    return _filled(name, {})


def _filled(seed: str, literals: dict[str, str]) -> str:
    text = (seeds_folder() / f"{seed}.py").read_text(encoding="utf-8")
    if "date(" in "".join(literals.values()) and "import date" not in text:
        text = text.replace("import sys\n", "import sys\nfrom datetime import date\n", 1)
    for name, literal in literals.items():
        text, found = re.subn(rf"(?m)^({name}: .* = )(\[\]|{{}})", rf"\g<1>{literal}", text)
        if not found:
            text = text.replace("\n\n\ndef ", f"\n{name} = {literal}\n\n\ndef ", 1)
    return text
