"""Bank, card and wallet statements into lists of expenses and of transactions."""

import io
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from tables_harness import EXPENSES, IMPORTS, data_of, exported, imported, names_of

from selfmod.errors import SelfmodError
from selfmod.source.syntax.outline import Outline
from selfmod.tables.adding import ImportRequest, PastImports, rows_to_add
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading, Unclear
from selfmod.tables.statements.words import WORDS, TextSearch, says
from selfmod.tables.table import Remarks
from selfmod.turn.events import follow

ASSISTANT = (Path(__file__).parents[2] / "seeds" / "assistant.py").read_text()
LEDGER = "@dataclass\nclass Row:\n    date: date\n    amount: Decimal\n    description: str\n"


def dated(header, *rows):
    """A file with a date at the start of each row."""
    delimiter = ";" if ";" in header else ","
    lines = (f"2026-03-{day:02}{delimiter}{row}" for day, row in enumerate(rows, 1))
    return "\n".join([header, *lines]).lstrip() + "\n"


def expenses(content, reading=None, source=EXPENSES, into="expenses"):
    reading = reading or Reading()
    return imported(content, source, into, renames=reading.columns, spending=reading.spending)


def amounts(result):
    return " ".join(str(row.amount) for row in result.value)


def question(content, reading=None, **place):
    with pytest.raises(Unclear) as raised:
        expenses(content, reading, **place)
    return raised.value


def answer(unclear, words):
    [choice] = [choice for choice in unclear.choices if words in choice.label]
    return choice.reading


class Months:
    """Imports into the empty seed, each of which knows what the earlier ones did."""

    def __init__(self):
        self.past = PastImports()

    def add(self, content, reading=None):
        source, file = IMPORTS + EXPENSES, InputFile.piped(io.BytesIO(content.encode()), None)
        order = ImportRequest(file, "csv", "expenses", reading=reading or Reading())
        added = follow(rows_to_add(order, Outline(source), data_of(source), self.past, Remarks()))
        rows = [*self.past.rows, *(new.fingerprint for new in added.rows)]
        self.past = PastImports(rows, {**self.past.readings, added.layout: added.reading})
        return " ".join(new.row.item.items[1].text for new in added.rows)


CLEAR = {
    "a pair": (dated("Date,Description,Withdrawals,Deposits", "Bakery,6.20,", 'Work,,"1,500.00"'), "6.20 -1500.00"),
    "a pair with zeros": (dated("Date,Details,Money In,Money Out", "a,0.00,6.20", "b,9.00,0.00"), "6.20 -9.00"),
    "a pair with dashes": (dated("", "a,1.50,-,98.50", "b,2.25,-,96.25", "c,-,50.00,146.25"), "1.50 2.25 -50.00"),
    "a column of signs": (dated("Date,Text,X,Amount", "a,-,1", "b,+,2"), "1 -2"),
    "a signed pair": (dated("Datum;Text;Soll;Haben", "a;-6,20;", "b;;9,00"), "6.20 -9.00"),
    "negative credits": (dated("Date,Description,Debit,Credit", "a,6.20,", "b,,-9.00"), "6.20 -9.00"),
    "a reversal": (dated("Date,Description,Debit,Credit", "a,1,", "b,2,", "c,3,", "c,-3,"), "1 2 3 -3"),
    "mostly negative": (dated("Date,Payee,Amount", "a,-1", "b,-2", "c,-3", "d,50"), "1 2 3 -50"),
    "CR": (dated("Date,Description,Amount", "Shoes,80.00", "Shoes,80.00 CR"), "80.00 -80.00"),
    "CR in the fields": ("day,amount,category,what\n2026-03-01,80.00,a,b\n2026-03-02,80.00 CR,a,b\n", "80.00 -80.00"),
    "DR": (dated("Date,Description,Amount", "a,8.00 DR", "b,9.00"), "8.00 -9.00"),
    "CR apart": (dated("Date,Description,Amount,", "a,£5.00,", 'b,"+ £900.00",CR'), "5.00 -900.00"),
    "a plus among none": (dated("Date,Description,Amount", "a,5.00", "b,+9.00"), "5.00 -9.00"),
    "plus and minus": (dated("Date,Note,Amount", "a,- $5.00", "b,+ $9.00"), "5.00 -9.00"),
    "a direction": (dated("Datum;Omschrijving;Af Bij;Bedrag (EUR)", "a;Af;1,25", "b;Bij;2,00"), "1.25 -2.00"),
    "letters": (dated("Tag;Text;Umsatz;X", "a;1,25;S", "b;2,00;H"), "1.25 -2.00"),
    "a direction and signs": (dated("Date,Type,Memo,Amount", "DEBIT,a,-1", "CREDIT,b,2"), "1 -2"),
    "a direction and a reversal": (dated("Date,Type,Memo,Amount", "DEBIT,a,1", "DEBIT,a,4", "DEBIT,a,-4", "CREDIT,b,2"), "1 4 -4 -2"),
    "a card": (dated("Date,Card No,Merchant,Amount", "1234,a,1", "1234,b,2", "1234,c,3", "1234,d,-1"), "1 2 3 -1"),
    "a repayment": (dated("Date,Merchant,Amount", "a,1", "b,2", "c,3", "PAYMENT - THANK YOU,-6"), "1 2 3 -6"),
    "a bank account": (dated("Buchungstag;Verwendungszweck;IBAN;Betrag", "a;DE02;-1,00"), "1.00"),
    "a foreign amount": (dated("Date,Description,Original Amount,Amount", "a,-9.00,-1", "b,,-2", "c,,-3"), "1 2 3"),
    "a billed amount": (dated("Date,Description,Amount,Billing Amount", "a,-9.00,-1", "b,-2,-2", "c,-3,-3"), "1 2 3"),
    "a fee on top": (dated("Date,Description,Amount,Fee,Balance", "a,-1,0,99", "b,-9,0.5,89.5", "c,-2,0,87.5"), "1 9.5 2"),
    "a fee within": (dated("Date,Description,Amount,Fee,Balance", "a,-1,0,99", "b,-9,0.5,90", "c,-2,0,88"), "1 9 2"),
    "no header": (dated("", "Shop,-1.50,98.50", "Cafe,-2.25,96.25", "Work,50.00,146.25", "Bus,-1.00,145.25"), "1.50 2.25 -50.00 1.00"),
    "a month of one reversal": (dated("Date,Text,Debit,Credit,Balance", "a,,5,105", "b,-10,,115", "c,,100,215"), "-5 -10 -100"),
    "a fee in a row of its own": (dated("Date,Text,Money In,Money Out,Fee,Balance", "a,,-9,,90", "b,,-5,-1,84", "c,,,-7,77"), "9 6 7"),
    "balances in Turkish": (dated("Tarih;Aciklama;Tutar", "Devreden Bakiye;500", "a;-2", "b;-3", "c;-4"), "2 3 4"),
    "balances that add up": (dated("Data;Causale;Dare;Avere", "Saldo contabile A;;100", "a;5;", "b;;20", "Saldo contabile B;;115"), "5 -20"),
    "balances, newest first": (dated("Data;Causale;Dare;Avere", "Saldo contabile B;;115", "a;5;", "b;;20", "Saldo contabile A;;100"), "5 -20"),
    "a day's balance": (dated("data;histórico;valor", "SALDO ANTERIOR;100", "a;-1", "b;-2", "SALDO DISPONÍVEL;97", "c;-5"), "1 2 5"),
    "dated totals": (dated("Date,Text,Amount", "a,-1", "b,-2", "Total for May,-3", "c,-4", "d,-5", "Total for June,-9"), "1 2 4 5"),
    "a total of a pair": (dated("Date;Libellé;Débit;Crédit", "a;1;", "b;;9", "TOTAL DES OPERATIONS;1;9"), "1 -9"),
    "a balance paid off": (dated("Date,Text,Debit,Credit", "a,1,", "b,2,", "Full balance,,3"), "1 2 -3"),
    "Total by chance": (dated("Date,Text,Debit,Balance", "a,20,80", "b,20,60", "TOTAL,40,20"), "20 20 40"),
    "a balance in passing": (dated("Date,Text,Debit", "Previous balance interest,5", "Transfer of closing balance,6"), "5 6"),
    "a balance that moves it": (dated("Date,Text,Debit,Balance", "a,1,99", "Visa closing balance,9,90"), "1 9"),
    "an opening balance twice": (dated("Date,Text,Debit,Credit,Balance", "Opening balance,,50,50", "a,,50,100"), "-50"),
    "pending in the text": (dated("Date,Description,Debit", "a,2", "PENDING - SHELL,1", "Pending Books,3"), "2 3"),
    "a pending section": ("Pending transactions\n" + dated("Date,Text,Debit", "a,1") + "\nPosted\n" + dated("Date,Text,Debit", "b,2", "c,3"), "2 3"),
    "a pending section below": (dated("Date,Text,Debit", "a,1", "b,2") + "Pending\n2026-03-09,c,3\n", "1 2"),
    "no header and a pair": (dated("", "Shop,1.50,,98.50", "Cafe,2.25,,96.25", "Work,,50.00,146.25"), "1.50 2.25 -50.00"),
}  # fmt: skip


@pytest.mark.parametrize("name", CLEAR)
def test_a_clear_statement_needs_no_flag(name):
    content, wanted = CLEAR[name]
    result = expenses(content)
    assert amounts(result) == wanted and not result.loses


UNCLEAR = {
    "a tie": (dated("Date,Description,Amount", "a,-1", "b,2"), "negative amounts", "1 -2"),
    "savings": (dated("Date,Text,Amount,Balance", "a,1,1", "b,2,3", "c,3,6", "d,-4,2"), "negative amounts", "-1 -2 -3 4"),
    "no signs": (dated("Date,Description,Amount", "a,1", "b,2", "c,3", "d,4"), "positive amounts", "1 2 3 4"),
    "negative fields": ("day,amount,category,what\n" + "2026-03-01,-1,a,b\n" * 4, "negative amounts", "1 1 1 1"),
    "two values": (dated("Date,Card,Text,Retning,Amount", *["1,a,Ud,1"] * 3, "1,b,Ind,2"), '"Ud" is money out', "1 1 1 -2"),
    "types with no signs": (dated("Date,Card,Text,Type,Amount", "1,a,Sale,1", "1,b,Fee,2", "1,c,Sale,3", "1,d,Other,4"), "positive amounts", "1 2 3 4"),
    "a means of payment": (dated("Date,Item,Method,Amount", "a,Debit,1", "b,Credit,2", "c,Debit,3"), "positive amounts", "1 2 3"),
    "a third direction": (dated("Date,Text,Direction,Amount", "a,out,1", "b,in,2", "c,swap,3"), "money in", "1 -2 -3"),
    "a fee": (dated("Date,Text,Amount,Fee", "a,-1,", "b,-2,0.50", "c,-3,"), "on top", "1 2.50 3"),
    "other money": (dated("Date,Text,Amount,Extra", "a,-1,", "b,-2,0.50", "c,-3,"), "leave out", "1 2 3"),
    "two amounts": (dated("Date,Text,Amount,Total", "a,-1,-2", "b,-2,-3", "c,-3,-4"), "`Total`", "2 3 4"),
    "half a pair": (dated("Date,Text,Debit,Tulo", "a,1.00,", "b,,2.00"), "out under `Debit`", "1.00 -2.00"),
    "an unnamed pair": (dated("", "Shop,,1.50", "Work,50.00,"), "out under `column 4`", "1.50 -50.00"),
    "points for thousands": (dated("Fecha,Concepto,Cargos", "a,12.500", "b,800"), "12500", "12500 800"),
    "not reconciled": (dated("Date,Text,Debit,Status", "a,1,Reconciled", "b,2,Not reconciled"), "all of them", "1 2"),
    "currencies": (dated("Date,Text,Debit,Currency", "a,1,EUR", "b,2,USD"), "only USD", "2"),
}  # fmt: skip


@pytest.mark.parametrize("name", UNCLEAR)
def test_an_unclear_statement_asks_once_and_next_month_does_not(name):
    content, words, wanted = UNCLEAR[name]
    unclear, months = question(content), Months()
    assert len(unclear.sample) > 2
    assert months.add(content, answer(unclear, words)) == wanted
    assert months.add(content.replace("2026-03", "2026-04")) == wanted


@pytest.mark.parametrize(
    "rows",
    [("a,,1", "b,,2", "c,,3", "d,1234,-4"), ("a refund,1,-1", "b return,1,-2", "c,1,-3", "d,1,4")],
    ids=["savings with a card", "a month of refunds"],
)
def test_the_usual_sign_is_not_always_that_of_spending(rows):
    assert "are spending" in question(dated("Date,Text,Card Number,Amount", *rows)).question


def test_sales_with_a_refund_are_asked_about_with_rows_of_both_signs():
    rows = [f"Sale,{number}" for number in range(1, 9)]
    sample = question(dated("Date,Text,Amount", *rows, "Refund,-5")).sample
    assert {"1", "-5"} <= {row[2] for row in sample}


def test_what_a_file_showed_serves_a_short_one_but_not_one_that_contradicts_it():
    months, header = Months(), "Date,Description,Amount"
    months.add(dated(header, "a,-1", "b,-2", "c,-3", "d,-4"))
    assert months.add(dated(header, "e,-5", "f,6")) == "5 -6"
    with pytest.raises(Unclear):
        months.add(dated(header, "g,1", "h,2", "i,3", "j,4"))


def test_a_new_value_of_a_direction_is_asked_about():
    months, header = Months(), "Date,Text,Kind,Amount"
    months.add(dated(header, "a,Buy,1"), Reading((("Kind", "direction:-Buy,+Back"),)))
    with pytest.raises(Unclear, match="Gift") as raised:
        months.add(dated(header, "b,Back,2", "c,Gift,3"))
    reading = answer(raised.value, "money in")
    assert months.add(dated(header, "b,Back,2", "c,Gift,3", "d,Buy,4"), reading) == "-2 -3 4"


def test_marks_hold_whatever_the_flag_says():
    content = dated("Date,Description,Amount", "a,80.00", "a,80.00 CR")
    assert amounts(expenses(content, Reading(spending="positive"))) == "80.00 -80.00"


def test_the_notes_give_the_columns_and_the_totals():
    result = expenses(
        dated("Date,Details,Out,In,Balance", "a,6.20,,1", "b,1.00,,2", "c,,1500.00,3")
    )
    assert "day from `Date`; amount from `Out`, `In`; what from `Details`" in result.notes
    assert "Left out: `Balance`." in result.notes
    assert "Money out: 7.20 in 2 rows. Money in: 1,500.00 in 1 row." in result.notes
    assert [row.category for row in result.value] == ["uncategorised", "uncategorised", "money in"]


def test_the_seed_keeps_money_in_apart(capsys):
    program = names_of(EXPENSES)
    program["expenses"] += expenses(CLEAR["a pair"][0]).value
    program["month"]("2026-03")
    assert capsys.readouterr().out.splitlines() == [
        "money in: -1500.00",
        "uncategorised: 6.20",
        "2026-03 in all: -1493.80",
        "That is 6.20 out, less 1500.00 in.",
    ]


def test_rows_that_are_not_booked_are_left_out_and_named():
    result = expenses(
        "Date,Description,Debit,Credit,Status\nPending,a,1.00,,\n2026-03-01,Opening balance,,50.00,\n"
        "2026-03-02,b,2.00,,Declined\n2026-03-03,New Balance,3.00,,Posted\n2026-03-04,Total,4.00,,Posted\n"
    )
    assert amounts(result) == "3.00 4.00"
    assert "2 rows as pending, declined or reverted, from line 2" in result.notes
    assert "1 row with only a balance or a total, from line 3" in result.notes


def test_an_amount_with_no_date_is_a_loss():
    result = expenses("Date,Text,Debit\n2026-03-01,a,1.00\n,b,2.00\n2026-03-02,c,3.00\n")
    assert result.loses and "no date, from line 3" in result.notes


def test_a_bad_cell_is_named_by_its_line_and_its_own_column():
    content = dated("Date,Text,Paid out,Status", "a,1.00,Pending", "b,2.00,", "c,2.x0,", "d,3.00,")
    with pytest.raises(SelfmodError, match=r'Line 4, `Paid out`: "2\.x0" is not a number'):
        expenses(content)


def test_unsigned_amounts_whose_balance_goes_both_ways_are_refused():
    with pytest.raises(SelfmodError, match="goes both up and down"):
        expenses(dated("Date,Text,Amount,Balance", "a,1,99", "b,2,97", "c,5,102", "d,3,99"))


def test_a_balance_that_goes_both_ways_counts_beside_the_lists_own_fields():
    with pytest.raises(SelfmodError, match="goes both up and down"):
        expenses(dated("day,what,amount,Balance", "a,1,99", "b,2,97", "c,5,102"))


def test_amounts_whose_sign_is_in_a_title_are_refused():
    parts = (dated("Date,Text,Amount", row) for row in ("a,100", "b,5"))
    with pytest.raises(SelfmodError, match='under "Withdrawals" and "Deposits" have no signs'):
        expenses("Deposits\n{}\nWithdrawals\n{}".format(*parts), Reading(spending="positive"))


@pytest.mark.parametrize("last", ["Kopā,7", "Balance today,50"])
def test_a_row_that_may_be_a_sum_is_kept_and_pointed_out(last):
    result = expenses(dated("Date,Text,Debit", "a,1", "b,2", "c,4", last))
    assert result.added == 4 and "taken as a payment, from line 5" in result.notes


def test_renamed_columns_do_not_make_a_balance_a_payment():
    content = dated("Date,Text,Sum", "Opening balance,100", "a,-1", "b,-2")
    names = ("Date", "day"), ("Text", "what"), ("Sum", "amount")
    assert amounts(expenses(content, Reading(names, spending="negative"))) == "1 2"


def test_a_lists_own_table_with_a_column_more_is_no_statement():
    content = dated("date,amount,description,status", "5,a,pending", "6,b,paid")
    result = imported(content, LEDGER + "invoices: list[Row] = []", "invoices")
    assert amounts(result) == "5 6" and result.loses
    source = 'costs = [{"day": date(2026, 1, 1), "amount": 5, "what": "x"}]'
    result = imported(dated("day,amount,what,currency", "6,a,EUR"), source, "costs")
    assert result.value[1]["currency"] == "EUR"


def test_a_lists_own_table_may_lack_a_text_that_has_a_default():
    source = LEDGER.replace(": str", ': str = "?"') + "costs: list[Row] = []"
    [row] = imported(dated("date,amount", "5"), source, "costs").value
    assert (row.amount, row.description) == (5, "?")


def test_money_in_can_be_left_out():
    result = expenses(CLEAR["a pair"][0], Reading((("Deposits", ""),)))
    assert amounts(result) == "6.20" and "1 row of money in" in result.notes


def test_the_day_is_the_transactions_own():
    header = "Value date,Posted Date,Transaction Date,Text,Debit\n"
    rows = "2026-03-03,2026-03-02,2026-03-01 10:15,a,1\n2026-03-06,2026-03-05,,b,2\n"
    result = expenses(header + rows)
    assert [row.day for row in result.value] == [date(2026, 3, 1), date(2026, 3, 5)]
    assert not result.loses


def test_the_text_has_the_other_party_and_the_description():
    header = "Buchungsdatum;Zahlungspflichtige*r;Zahlungsempfänger*in;Verwendungszweck;Betrag (€)"
    result = expenses(dated(header, "Ann;Bäcker;Brot;-3,00", "Firma;Ann;Firma  März;900,00"))
    assert [row.what for row in result.value] == ["Bäcker, Brot", "Firma März"]


def test_equal_rows_of_two_cards_are_both_taken_but_a_row_number_tells_nothing():
    months, header = Months(), "ID,Date,Card No,Text,Debit\n"
    assert months.add(header + "1,2026-03-01,1111,Bus,2\n") == "2"
    assert months.add(header + "1,2026-03-01,2222,Bus,2\n") == "2"
    assert months.add(header + "7,2026-03-01,2222,Bus,2\n") == ""


def test_the_account_above_the_table_tells_rows_apart_but_its_balance_does_not():
    months, table = Months(), "\nDate,Text,Debit\n2026-03-01,Bus,2\n"
    assert months.add("Account balance: 1234567.50\nAccount number: 11112222\n" + table) == "2"
    assert months.add("Account balance: 7654321.50\nAccount number: 11112222\n" + table) == ""
    assert months.add("Account balance: 7654321.50\nAccount number: 33334444\n" + table) == "2"


def test_the_default_seed_keeps_currencies():
    result = expenses(UNCLEAR["currencies"][0], source=ASSISTANT, into="money")
    assert [(row.what, row.amount, row.currency, row.paid_by) for row in result.value] == [
        ("a", 1, "EUR", "me"),
        ("b", 2, "USD", "me"),
    ]


def test_a_currency_that_may_be_another_amounts_is_asked_about():
    content = dated("Date,Text,Foreign amount,Currency,Debit", "a,9.00,USD,8.00", "b,,,2.00")
    unclear = question(content, source=ASSISTANT, into="money")
    result = expenses(content, answer(unclear, "all in one"), ASSISTANT, "money")
    assert [row.currency for row in result.value] == ["", ""]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("a pair", "-6.20 1500.00"), ("a card", "1 2 3 -1"), ("CR", "-80.00 80.00")],
)
def test_a_ledger_keeps_signs_and_takes_credit_minus_debit(name, wanted):
    source = LEDGER + "ledger: list[Row] = []"
    assert amounts(expenses(CLEAR[name][0], source=source, into="ledger")) == wanted


def test_a_collection_whose_spending_is_negative_stays_so():
    held = [{"day": "2026-01-01", "cost": -number, "note": "x"} for number in range(1, 5)]
    result = expenses(
        dated("Date,Payee,Out,In", "a,6,", "b,,9"), source=f"costs = {held}", into="costs"
    )
    assert result.value[4:] == [
        {"day": "2026-03-01", "cost": -6, "note": "a"},
        {"day": "2026-03-02", "cost": 9, "note": "b"},
    ]


def test_money_in_does_not_turn_a_collections_signs():
    held = "Expense(date(2026, 1, 1), Decimal(-1), 'money in', 'x'),"
    source = EXPENSES.replace("list[Expense] = []", f"list[Expense] = [{held * 4}]")
    assert amounts(expenses(CLEAR["a pair"][0], source=source)).endswith(" 6.20 -1500.00")


@pytest.mark.parametrize("format", ["csv", "json"])
def test_an_export_with_refunds_comes_back_as_it_was(format):
    rows = "Expense(date(2026, 1, 1), Decimal('4.50'), '', 'a  b'), Expense(date(2026, 1, 2), Decimal('-9'), 'x', 'pending')"
    source = EXPENSES.replace("list[Expense] = []", f"list[Expense] = [{rows}]")
    result = imported(exported(source, format, "expenses"), EXPENSES, "expenses", format)
    assert repr(result.value) == repr(names_of(source)["expenses"]) and not result.notes


def test_json_numbers_are_exact():
    content = '[{"Date": "2026-03-01", "Payee": "a", "Debit": 1.234}]'
    assert imported(content, EXPENSES, "expenses", "json").value[0].amount == Decimal("1.234")


def test_other_tables_pass_through():
    source = 'runs = [{"day": date(2026, 1, 1), "km": 5, "note": "x"}]'
    result = imported(dated("day,km,note,Status", "-3,a,pending"), source, "runs")
    assert result.value[1] == {"day": date(2026, 3, 1), "km": -3, "note": "a", "Status": "pending"}


def test_an_unnamed_fee_is_asked_about_although_the_balance_finds_the_amounts():
    rows = "a,-1.00,,99.00", "b,-2.00,,97.00", "c,-3.00,,94.00", "d,-4.00,0.50,89.50"
    content = dated("", *rows)
    assert amounts(expenses(content, answer(question(content), "a fee"))) == "1.00 2.00 3.00 4.50"


def test_one_of_two_columns_of_amounts_can_be_chosen():
    content = dated("Date,Text,CAD$,USD$", "a,-1.00,", "b,,-2.00")
    reading = answer(question(content), "under `CAD$`, without").then(Reading(spending="negative"))
    result = expenses(content, reading)
    assert amounts(result) == "1.00" and "1 row with nothing in" in result.notes


def test_a_pending_row_that_the_balance_builds_on_is_booked():
    rows = "a,5,,Completed,-5", "b,,5,Pending,0", "c,2,,Completed,-2", "d,1,,Pending,-3"
    assert amounts(expenses(dated("Date,Name,Debit,Credit,Status,Balance", *rows))) == "5 -5 2"


def test_money_in_does_not_turn_the_default_seeds_signs():
    held = "Payment('x', Decimal(-1), date(2026, 1, 1))," * 4
    source = ASSISTANT.replace("list[Payment] = []", f"list[Payment] = [{held}]")
    result = expenses(CLEAR["a pair"][0], source=source, into="money")
    assert amounts(result).endswith(" 6.20 -1500.00")


def test_a_row_of_units_does_not_hide_a_short_column_of_deposits():
    content = "Date,Text,Withdrawals,Deposits\n,,EUR,EUR\n2026-03-01,a,6.20,\n2026-03-02,b,,9.00\n"
    result = expenses(content)
    assert amounts(result) == "6.20 -9.00" and "from line 2" in result.notes


def test_a_column_that_gives_no_direction_keeps_its_text():
    content = dated("", "POS,Bus,1.00", "POS,Bus,2.00", "ECOM,Cafe,3.00")
    result = expenses(content, answer(question(content), "positive amounts"))
    assert [row.what for row in result.value] == ["POS, Bus", "POS, Bus", "ECOM, Cafe"]


def test_a_wallets_refund_counts_unless_its_purchase_was_reverted():
    rows = "Tea,支出,5.00,交易成功", "退款-Tea,不计收支,2.00,退款成功", "Bus,支出,9.00,交易关闭"
    rows += "退款-Bus,不计收支,9.00,退款成功", "Fund,不计收支,7.00,交易成功"
    result = expenses(dated("交易时间,商品说明,收/支,金额,交易状态", *rows))
    assert amounts(result) == "5.00 -2.00" and result.loses


def test_the_holder_of_the_other_account_is_the_payee_and_a_code_is_no_text():
    header = "Datum;Bedrag;CreditDebet;Tegenrekeninghouder;Omschrijving;Referentie"
    result = expenses(dated(header, "8,50;D;Ann Lee;Lunch;B9F21PGYA068V2KD"))
    assert result.value[0].what == "Ann Lee, Lunch"


def test_a_balance_is_no_payment_whichever_column_says_so():
    header = "Buchungstag;Verwendungszweck;Kundenreferenz;Umsatz;"
    result = expenses(dated(header, "Miete;;12,00;S", "Lohn;;99,00;H", ";Endsaldo;2.257,11;H"))
    assert [(row.what, str(row.amount)) for row in result.value] == [
        ("Miete", "12.00"),
        ("Lohn", "-99.00"),
    ]


def test_amounts_that_may_be_cents_are_asked_about():
    content = dated("booking_date,amount,purpose", "-1250,a", "-300,b", "-18000,c")
    cents, whole = (answer(question(content), words) for words in ("cents", "whole"))
    assert amounts(expenses(content, cents)) == "12.50 3.00 180.00"
    assert amounts(expenses(content, whole)) == "1250 300 18000"


@pytest.mark.parametrize(
    ("heading", "text"),
    [("Comments / Reference Code", "LIDL YORK"), ("Reference", "+46701234567"), ("Activity name", "Ann Lee")],
)  # fmt: skip
def test_who_was_paid_is_kept(heading, text):
    result = expenses(dated(f"Date,Payee,Details,{heading},Debit", f"Bank,Payment,{text},1.50"))
    assert text in result.value[0].what


def test_a_status_that_is_not_known_is_asked_about():
    rows = "a,1.00,Kirjattu", "b,2.00,Hylätty", "c,3.00,Kirjattu", "d,4.00,NOT APPROVED"
    content = dated("Date,Details,Debit,Status", *rows)
    unclear = question(content)
    assert amounts(expenses(content, answer(unclear, 'but "Hylätty"'))) == "1.00 3.00"
    assert amounts(expenses(content, answer(unclear, "all of them"))) == "1.00 2.00 3.00"


def test_a_cards_balance_from_its_last_bill_is_no_payment():
    rows = "Skyldig beløp fra forrige faktura,,5000.00", "Kiwi,,12.00"
    assert amounts(expenses(dated("Dato,Tekst,Inn,Ut", *rows))) == "12.00"


def test_a_search_of_many_texts_finds_what_each_says():
    texts = [
        "Total 12",
        "total 345",
        "tea 12",
        "Café_TOTAL",
        "",
        "tea\ntotal",
        "last 4",
        "last 44",
    ]
    phrases = [phrase.strip("=* \n") for entry in WORDS.values() for phrase in entry.split(",")]
    assert not any(re.search(r"\d\d", phrase) for phrase in phrases)
    search = TextSearch(texts)
    assert list(search.saying("total")) == ["Total 12", "total 345", "Café_TOTAL", "tea\ntotal"]
    for entry in WORDS:
        assert list(search.saying(entry)) == [text for text in texts if says(entry, text)]
