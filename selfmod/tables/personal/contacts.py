"""Contacts, from vCard 2.1, 3 and 4, and from the CSV that Google and Outlook export."""

import io
import quopri
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from selfmod.errors import MissingExtra, SelfmodError
from selfmod.models.interface import Progress
from selfmod.tables.input_file import InputFile
from selfmod.tables.personal.content_lines import component_text
from selfmod.tables.personal.details import (
    ColumnDates,
    FoundRecord,
    Mentions,
    Placement,
    RecordKind,
    note_bookkeeping,
    text_rows,
)
from selfmod.tables.reading import Reading
from selfmod.tables.table import (
    Destination,
    Remarks,
    Table,
    matching,
    quoted,
    require_few_enough,
)
from selfmod.text import one_line

CONTACT = RecordKind(
    title="name",
    text="about",
    synonyms={
        "name": "full_name display_name person contact who",
        "about": "notes note details info description comment",
        "notes": "note about details info description comment",
        "birthday": "bday birth_date date_of_birth dob",
        "born": "birth_year year_of_birth",
        "phone": "phones telephone tel phone_number number",
        "mobile phone": "mobile cell",
        "email": "emails mail email_address",
        "address": "addresses",
        "company": "organization organisation org employer",
        "job": "job_title",
        "website": "url",
        "first name": "given_name",
        "last name": "surname family_name",
    },
    usual=("name", "phone", "email", "birthday", "born", "about"),
    keys=("name",),
)
_NAMES = {
    "TEL": "phone",
    "ADR": "address",
    "LABEL": "address",
    "ORG": "company",
    "TITLE": "job",
    "NOTE": "notes",
    "URL": "website",
    "CATEGORIES": "groups",
    "IMPP": "chat",
    "IMADDRESS": "chat",
    "ABDATE": "date",
    "BDAY": "born on",
    "ABRELATEDNAMES": "related",
    "SOCIALPROFILE": "profile",
    "TZ": "time zone",
    "LANG": "language",
    "FN": "other name",
    "N": "other name",
}
_BOOKKEEPING = re.compile(
    r"VERSION|PRODID|UID|REV|PHOTO|LOGO|SOUND|KEY|CLASS|SORT-STRING|MAILER|PROFILE|SOURCE|KIND|XML"
    r"|CLIENTPIDMAP|CREATED|X-AB(UID|ADR|SHOWAS)|X-MS-(OL-.*|CARDPICTURE)|X-IMAGE.*|X-IRMC-LUID"
    r"|X-(ADDRESSING-GRAMMAR|SHARED-PHOTO.*|MOZILLA-HTML|.*FILE-AS|ADDRESSBOOKSERVER-KIND)"
)
_PLAIN_TYPES = {"pref", "voice", "internet", "other", "quoted-printable", "8bit", "7bit"}
_STRUCTURED = "N", "ADR", "ORG", "GENDER", "X-ANDROID-CUSTOM"
_BIRTHDAY = re.compile(r"(?:(\d{4})-?|--)(\d\d)-?(\d\d)(?:[T ].*)?")
_NO_YEAR = 0, 1, 4, 1604  # what Apple and others write for a year that is not known

_NAME_COLUMNS = (
    r"name prefix|title",
    r"(first|given) name",
    r"(middle|additional) name",
    r"(last|family) name",
    r"(name )?suffix",
)
_SIGNS_OF_CSV = "E-mail 1 - Value", "Phone 1 - Value", "E-mail Address", "Mobile Phone", "File As"
_BOOKKEEPING_COLUMNS = re.compile(
    r"(?i)photo|file as|initials|priority|private|sensitivity|e-mail (\d )?(type|display name)"
)
_UNSET = "0/0/00", "Unspecified", "* myContacts"


class _Property(NamedTuple):
    """A line of a card. Only a name, an address and the like have several `parts`."""

    name: str
    parts: list[str]
    types: list[str]
    group: str  # joins a value to its label, as in item1.TEL and item1.X-ABLabel
    omitted_year: str

    @property
    def text(self) -> str:
        return ", ".join(filter(None, (part.strip() for part in self.parts)))


def read_vcards(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    """A row for each card."""
    text = component_text(file, "VCARD", remarks)
    placement, mentions = Placement(CONTACT, into, reading), Mentions()
    contacts: list[FoundRecord] = []
    left_out, total = set[str](), text.count("\n")
    for line, card in _cards(text, left_out, mentions):
        if len(contacts) % 500 == 0:
            require_few_enough(len(contacts))
            yield Progress("Reading", line, total)
        contacts.append(_contact(card, line, placement))
    note_bookkeeping(left_out - {"VERSION"}, remarks)
    return _table(contacts, placement, mentions, remarks)


def _cards(
    text: str, left_out: set[str], mentions: Mentions
) -> Iterator[tuple[int, list[_Property]]]:
    """Each card with its line. vobject's own components refuse too much that phones write."""
    try:
        from vobject.base import ParseError, getLogicalLines, parseLine
    except ImportError as error:
        raise MissingExtra("Reading vCard", "files") from error

    open_cards: list[tuple[int, list[_Property]]] = []
    is_old = is_picture = False
    for written, line in getLogicalLines(io.StringIO(text)):
        if not written.strip():
            continue
        try:
            name, parameters, value, group = parseLine(written.lstrip())
        except ParseError:
            name = ""
        name = name.upper()
        if name == "BEGIN":
            open_cards.append((line, []))
        elif not open_cards:
            mentions.add("Left out {} outside any card", "line", written)
        elif not name and is_picture and re.fullmatch(r"[A-Za-z0-9+/=]+", written):
            continue  # older phones do not indent a picture's further lines
        elif not name:
            raise SelfmodError(f"Line {line:,} is not vCard's NAME:VALUE: {quoted(written)}.")
        elif name == "END":
            yield open_cards.pop()
        else:
            is_old = value.strip() == "2.1" if name == "VERSION" else is_old
            is_picture = bool(re.search(r"(?i)[;=](b|base64)[;:]", written[: -len(value) or None]))
            if is_picture or _BOOKKEEPING.fullmatch(name):
                left_out.add(name)
                if name not in ("UID", "X-ABUID"):
                    continue
            found = _property(name, parameters, value, group or "", is_old)
            if "\ufffd" in found.text:
                mentions.add("Some bytes are no text in {}", "value", found.text)
            open_cards[-1][1].append(found)


def _property(
    name: str, parameters: list[list[str]], value: str, group: str, is_old: bool
) -> _Property:
    from vobject.icalendar import stringToTextValues

    given = defaultdict[str, list[str]](list)
    for key, *values in parameters:
        given[key.upper() if values else "TYPE"] += values or [key]  # 2.1 has TEL;CELL
    if "QUOTED-PRINTABLE" in map(str.upper, given["ENCODING"] + given["TYPE"]):
        value = _unquoted(value, given["CHARSET"])
    types = []
    for written in ",".join(given["TYPE"] + given["X-SERVICE-TYPE"]).split(","):
        word = "mobile" if written.lower() == "cell" else written.lower().removeprefix("x-")
        types += [word] if word and word not in _PLAIN_TYPES else []
    separator = ";" if name in _STRUCTURED else None
    parts = stringToTextValues(value, separator, ";" if is_old else '\\;,:"nN')
    if name == "ADR" and not any(parts):
        parts = given["LABEL"]
    return _Property(name, parts, types, group.lower(), "".join(given["X-APPLE-OMIT-YEAR"]))


def _unquoted(value: str, charsets: list[str]) -> str:
    """Quoted-printable text. Outlook writes it in Windows-1252, and may not say so."""
    raw = quopri.decodestring(value.encode())
    for charset in [*charsets, "utf-8"] if charsets else ["utf-8", "cp1252"]:
        with suppress(UnicodeError, LookupError):
            return raw.decode(charset)
    return raw.decode(errors="replace")


def _contact(card: list[_Property], line: int, placement: Placement) -> FoundRecord:
    first = {found.name: found for found in reversed(card) if found.text}
    parts = first["N"].parts if "N" in first else []
    family, given, middle, prefix, suffix, *_ = parts + [""] * 5
    whole = one_line(f"{prefix} {given} {middle} {family} {suffix}")
    contact = FoundRecord(one_line(first["FN"].text) if "FN" in first else whole, line=line)
    contact.implied = {"first name": given, "last name": family}
    if any(word not in contact.title for word in re.findall(r"\w+", whole)):
        contact.add("full name", whole)
    labels = {found.group: found.text for found in card if found.name == "X-ABLABEL"}
    addresses = [found.types for found in card if found.name == "ADR" and found.text]
    for found in card:
        name = re.sub(r"^X-(MS-)?", "", found.name)
        label = re.sub(r"^_\$!<(.*)>!\$_$", r"\1", labels.get(found.group, "")).lower()
        if found.name in ("UID", "X-ABUID"):
            contact.reference = found.text
        elif found.name == "BDAY" and found is first.get(name):
            _add_birthday(contact, found.text, placement, found.omitted_year)
        elif not (
            (name == "ABLABEL" and found.group)
            or (name in ("FN", "N") and found is first.get(name))
            or (name == "LABEL" and found.types in addresses)
            or (name == "ORG" and found.text == contact.title)
        ):
            name = _NAMES.get(name, name.lower().replace("-", " "))
            contact.add(name, _cleaned(found), (label or " ".join(found.types)).removesuffix(name))
    return contact


def _cleaned(found: _Property) -> str:
    if found.name in ("ADR", "LABEL"):
        return re.sub(r",?\s*[\r\n]+", ", ", found.text).replace(",,", ",")
    if re.search("DATE|ANNIVERSARY", found.name):
        return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", found.text).replace("1604-", "--")
    return re.sub(r"^(tel:|mailto:|vnd\.android\.cursor\.item/)", "", found.text)


def _add_birthday(
    contact: FoundRecord, text: str, placement: Placement, omitted_year: str = ""
) -> None:
    """Add it in the form that its field takes. What is no day of the year is kept as text."""
    try:
        parts = _BIRTHDAY.fullmatch(text)
        year, month, day = (int(part or 0) for part in (parts.groups() if parts else ()))
        year = 0 if year in _NO_YEAR or str(year) == omitted_year else year
        born = date(year or 2000, month, day)
    except ValueError:
        is_year = re.fullmatch(r"(19|20)\d\d", text) and placement.kinds("born") <= {"int"}
        contact.add("born", int(text)) if is_year else contact.add("born on", text)
        return
    words = born.isoformat() if year else f"{day} {born:%B}"
    kinds = placement.kinds("birthday")
    if placement.column("birthday") and (not kinds or kinds & {"tuple", "list"}):
        contact.add("birthday", [month, day])
        contact.add("born", year or None)
    elif year and not placement.column("birthday") and "date" in placement.kinds("born"):
        contact.add("born", words)
    else:
        contact.add("birthday" if year or not kinds or "str" in kinds else "born on", words)
        contact.implied["born"] = year if year and placement.kinds("born") <= {"int"} else None


def _table(
    contacts: list[FoundRecord], placement: Placement, mentions: Mentions, remarks: Remarks
) -> Table:
    """The contacts as rows. One with no name goes by its company, or else by how to reach it."""
    for contact in contacts:
        if contact.title:
            continue
        ways = ("company", "nickname", "email", "phone", "")
        names = (detail.cell for way in ways for detail in contact.details if way in detail.name)
        contact.title = one_line(str(next(names, "")))
        if contact.title:
            mentions.add("Named {} by a company, an address or a number", "contact", contact.title)
        else:
            mentions.add("Left out {} with nothing in it", "contact", f"line {contact.line}")
    mentions.tell(remarks)
    return placement.table([contact for contact in contacts if contact.title])


def adapt_contacts(
    table: Table, into: Destination, reading: Reading, remarks: Remarks
) -> Table | None:
    """Google's or Outlook's table of contacts, for records that have one field for a name."""
    parts = [
        next((column for column in table.columns if re.fullmatch(pattern, column, re.I)), "")
        for pattern in _NAME_COLUMNS
    ]
    is_export = parts[1] and any(matching(sign, table.columns) for sign in _SIGNS_OF_CSV)
    fields = into.shape.item.fields
    if not (is_export and matching("name", fields)) or matching(parts[1], fields):
        return None
    placement, dates = Placement(CONTACT, into), ColumnDates(table, into, reading, remarks)
    left_out = [column for column in table.columns if _BOOKKEEPING_COLUMNS.fullmatch(column)]
    whole = matching("name", table.columns) or ""
    contacts = []
    for at, row in enumerate(text_rows(table) or ()):
        name = row.get(whole) or " ".join(row.get(part, "") for part in parts)
        contact = FoundRecord(one_line(name), line=table.lines[at] if table.lines else 0)
        for column, text in row.items():
            if column in (*parts, whole, *left_out) or text in ("", *_UNSET):
                continue
            if column.lower() == "birthday":
                moment = None if _BIRTHDAY.fullmatch(text) else dates.read(text, column, at)
                _add_birthday(contact, moment.isoformat() if moment else text, placement)
            else:
                _add_column(contact, column, row)
        contacts.append(contact)
    note_bookkeeping(left_out, remarks)
    return _table(contacts, placement, Mentions(), remarks) if contacts else None


def _add_column(contact: FoundRecord, column: str, row: dict[str, str]) -> None:
    """Add a cell such as Outlook's "Home Phone", or Google's "Phone 1 - Value" with its label."""
    name, kind = column, ""
    if numbered := re.fullmatch(r"((.+) \d+) - (.+)", column):
        group, name, part = numbered.groups()
        is_in_whole = part != "Formatted" and row.get(f"{group} - Formatted")
        if part in ("Label", "Type") or is_in_whole:
            return
        kind = row.get(f"{group} - Label") or row.get(f"{group} - Type", "")
        name += "" if part in ("Value", "Formatted") else f" {part}"
    elif phone := re.fullmatch(r"(.+) (Phone)(?: \d)?", column):
        kind, name = phone.groups()
    name = re.sub(r"^e-mail( \d)?( address)?$", "email", name.lower())
    name = {"organization name": "company", "organization title": "job"}.get(name, name)
    for text in row[column].split(" ::: "):
        if text not in _UNSET:
            contact.add(name, text, kind.lstrip("* ").lower())
