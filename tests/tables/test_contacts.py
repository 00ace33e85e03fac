"""Contacts from vCard, and from Google's and Outlook's CSV."""

import sys
from datetime import date

import pytest
from bringing_harness import Program, brought

from selfmod.errors import MissingExtra, SelfmodError


def card(*lines, version="3.0"):
    return "\r\n".join(["BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""])


ANN = card("FN:Ann Lee", "TEL;type=CELL;type=pref:0170 123", "TEL;TYPE=work:555", "EMAIL:ann@example.org", "BDAY:1980-03-22", "NOTE:my sister\\, elder\\nlikes tea")  # fmt: skip


def test_what_has_no_field_is_kept_labelled_and_bookkeeping_is_named():
    result = brought(ANN + card("FN:Bo", "PRODID:x", "PHOTO;ENCODING=b:AAAA", " BBBB"), "people")
    about = "my sister, elder / likes tea; mobile phone: 0170 123; work phone: 555; email: ann@example.org"
    assert result.value == [("Ann Lee", about, (3, 22), 1980), ("Bo", "", None, None)]
    assert "PHOTO, PRODID" in result.notes and not result.loses


@pytest.mark.parametrize(
    ("line", "about", "birthday", "born"),
    [
        ("BDAY:19800322", "", (3, 22), 1980),
        ("BDAY:1980-03-22T00:00:00Z", "", (3, 22), 1980),
        ("BDAY:--0322", "", (3, 22), None),
        ("BDAY:--02-29", "", (2, 29), None),
        ("BDAY:0000-03-22", "", (3, 22), None),
        ("BDAY:1604-03-22", "", (3, 22), None),
        ("BDAY;X-APPLE-OMIT-YEAR=1900:1900-03-22", "", (3, 22), None),
        ("BDAY:1980", "", None, 1980),
        ("BDAY;VALUE=text:circa 1800", "born on: circa 1800", None, None),
        ("BDAY:1981-02-30", "born on: 1981-02-30", None, None),
    ],
)
def test_birthdays(line, about, birthday, born):
    assert brought(card("FN:Ann", line), "people").value == [("Ann", about, birthday, born)]


@pytest.mark.parametrize(
    ("content", "name", "about"),
    [
        (card("N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=BC=", "ller;J=C3=B6rg;;;", "TEL;CELL:1", version="2.1"), "Jörg Müller", "mobile phone: 1"),
        (card("FN;QUOTED-PRINTABLE:Ren=E9", "NOTE:C:\\new", version="2.1"), "René", "C:\\new"),
        (card("FN;CHARSET=windows-1251:Юля", version="2.1").encode("cp1251"), "Юля", ""),
        (card("FN:René").encode().replace(b"\xa9", b"\r\n \xa9"), "René", ""),
        (card("FN:René").encode("utf-16"), "René", ""),
        (card("N:;;;;", "FN:", "ORG:Acme;", "TEL;VALUE=uri:tel:+1-555", version="4.0"), "Acme", "company: Acme; phone: +1-555"),
        (card("FN:Mum", "N:Lee;Eve;;;"), "Mum", "full name: Eve Lee"),
        (card("FN:Al", "item1.X-ABRELATEDNAMES:Jo", "item1.X-ABLabel:_$!<Spouse>!$_", "X-PET:Rex"), "Al", "spouse related: Jo; pet: Rex"),
        (card("FN:Al", "ADR;TYPE=home:;;1 Mill\\nFlat 2;York;;Y1;"), "Al", "home address: 1 Mill, Flat 2, York, Y1"),
    ],
)  # fmt: skip
def test_cards_as_devices_save_them(content, name, about):
    assert brought(content, "people").value == [(name, about, None, None)]


def test_a_class_of_ones_own_takes_what_its_fields_name():
    own = "@dataclass\nclass Pal:\n    full_name: str\n    phones: list[str]\n    email: str\n    dob: date | None = None\n    notes: str = ''\npals: list[Pal] = []"
    assert brought(ANN, "pals", own).value == [("Ann Lee", ["0170 123", "555"], "ann@example.org", date(1980, 3, 22), "my sister, elder / likes tea")]  # fmt: skip


def test_a_class_with_no_room_for_details_needs_approval_of_the_loss():
    result = brought(ANN, "pals", "@dataclass\nclass Pal:\n    name: str\npals: list[Pal] = []")
    assert result.value == [("Ann Lee",)] and result.loses


def test_new_and_plain_collections():
    [ann] = brought(ANN, "contacts").value
    assert (ann["phone"], ann["email"], ann["born"]) == ("0170 123", "ann@example.org", 1980)
    assert "work phone: 555" in ann["about"]
    bo = card("FN:Bo", "TEL:1", "BDAY:--0322")
    assert brought(bo, "groceries").value == ["Bo; phone: 1; birthday: 22 March"]
    assert brought(bo, "shops").value == {"Bo": "phone: 1; birthday: 22 March"}


def test_a_changed_contact_is_reported_and_namesakes_are_both_kept():
    program, other = Program(), card("FN:Ann Lee", "UID:2", "TEL:9")
    assert program.bring(ANN + other, "people").added == 2
    again = program.bring(other + ANN.replace("555", "556"), "people")
    assert again.added == 0 and "differs" in again.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [(ANN + ANN[:40], "cut short"), (card("FN:Al", "no colon"), "Line 4"), ("a,b\n", "no line BEGIN")],
)  # fmt: skip
def test_faulty_files_are_refused(content, cause):
    with pytest.raises(SelfmodError, match=cause):
        brought(content, "people", format="vcard")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "vobject.base", None)
    with pytest.raises(MissingExtra):
        brought(ANN, "people")


@pytest.mark.parametrize(
    "content",
    [
        "First Name,Last Name,Birthday,Photo,Labels,Phone 1 - Label,Phone 1 - Value\nAnn,Lee,1980-03-22,https://x,* myContacts,Mobile,0170 ::: 555\n",
        "Title,First Name,Last Name,Birthday,Anniversary,Gender,Mobile Phone,Mobile Phone 2\n,Ann,Lee,3/22/1980,0/0/00,Unspecified,0170,555\n",
    ],
)  # fmt: skip
def test_google_and_outlook_csv(content):
    about = "mobile phone: 0170; mobile phone: 555"
    assert brought(content, "people").value == [("Ann Lee", about, (3, 22), 1980)]


def test_a_picture_with_no_indent_and_a_second_birthday():
    lines = "PHOTO;ENCODING=BASE64:", "AAAA", "BB==", "", "BDAY:1980-03-22", "BDAY:1980-03-23"
    result = brought(card("FN:Bo", *lines, version="2.1"), "people")
    assert result.value == [("Bo", "born on: 1980-03-23", (3, 22), 1980)]
