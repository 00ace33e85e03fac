"""Finding the table in lines of cells, among titles, account details, totals and footers."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from itertools import pairwise

from selfmod.errors import SelfmodError
from selfmod.tables import currencies
from selfmod.tables.dates import is_date_heading
from selfmod.tables.grids.header import column_names, fields_named, is_header
from selfmod.tables.grids.line import Line, kind_of_cell
from selfmod.tables.grids.wide_rows import require_lined_up
from selfmod.tables.reading import Reading
from selfmod.tables.spelling import amount_in
from selfmod.tables.table import Cell, Destination, Remarks, Table, require_few_enough
from selfmod.text import count

HEAD = 200  # lines among which the header is looked for
MAX_CELLS = 4_000_000
MAX_COLUMNS = 2_000
_LONGEST_FOOTER = 20

_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|total[et]|totaal|sum|summ[ae]|gesamt\w*|razem|celkem|"
    r"итого|[合总]计\w*|合計)\b:?",
    re.IGNORECASE,
)
_UNIT = re.compile(r"[(\[][^\d]{1,12}[)\]]|%")
_BALANCE = re.compile(r"balance|sald[oi]|solde|kontostand|остаток|余额|残高", re.IGNORECASE)


def table_in(
    lines: list[Line], delimiter: str, into: Destination, reading: Reading, remarks: Remarks
) -> Table:
    """The table among these lines. What is left out is named, and is a loss if it may be rows."""
    if not lines:
        return Table([])
    if any(len(line.cells) > MAX_COLUMNS for line in lines):
        raise SelfmodError(f"It has more than {MAX_COLUMNS:,} columns, which is the limit.")
    fields = into.fields or [into.name]
    start = _start_of_table(lines, into)
    first, below = lines[start], lines[start + 1 :]
    has_header = is_header(first, below[:HEAD], fields, reading, remarks)
    body = below if has_header else lines[start:]
    day = _day_column(body)
    end = _end_of_table(body, first, day)
    body, footer = body[:end], body[end:]
    for left_out, where in (lines[:start], "above"), (footer, "below"):
        _note_left_out(left_out, where, delimiter, remarks)
        if day is not None and body:
            lost = _lost_rows(left_out, body) or _doubtful_totals(left_out, body)
            _note_lost(lost, delimiter, remarks)
    if has_header:
        body = _without_clutter(body, first, day, delimiter, remarks)
    require_few_enough(len(body))
    width = max(len(line.cells) for line in [first, *body])
    require_few_cells(len(body) * width)
    if delimiter:
        require_lined_up(body, first, has_header, delimiter)
    for line in body:
        if len(line.cells) < width:
            line.cells.extend([""] * (width - len(line.cells)))
    rows: list[Cell]
    if has_header or (width > 1 and (reading.columns or _takes_names(into))):
        names = column_names(first if has_header else None, body, reading, remarks)
        rows = [{name: line.cells[at] for name, at in names.items()} for line in body]
    else:
        rows = [list(line.cells) for line in body]
    preamble = tuple(" ".join(line.filled) for line in lines[:start])
    numbers = [line.number for line in body]
    return Table(rows, numbers, delimiter, is_typed=False, preamble=preamble)


def require_few_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise SelfmodError(f"It has more than {MAX_CELLS:,} cells, which is the limit.")


def _takes_names(into: Destination) -> bool:
    """Whether the collection's items have fields. Tuples and plain values go by position."""
    return into.kind != "dict" and into.shape.item.kinds <= {"record", "dict"}


def _start_of_table(lines: list[Line], into: Destination) -> int:
    """The index of the header, or of the first row if there is none."""
    head = lines[:HEAD]
    dated = _start_of_entries(lines[: 2 * HEAD], into.fields)
    is_list = 2 * sum(len(line.cells) == 1 for line in head) > len(head)
    fields = into.fields or [into.name] * is_list
    scores = [0 if line.is_entry else fields_named(line, fields) for line in head]
    if max(scores) >= min(2, len(fields)) > 0:
        named = scores.index(max(scores))
        if dated is None or any(line.is_entry for line in head[named : named + 3]):
            return named
    if dated is not None:
        return dated
    widths = Counter(len(line.cells) for line in head)
    usual = max(widths, key=lambda width: (widths[width], width))
    if head[0].is_heading and len(head[0].cells) == usual - 1 and head[0].width == usual:
        usual -= 1  # its last column has no name
    wide = [at for at, line in enumerate(head) if len(line.cells) >= usual]
    start = next((at for at in wide if not head[at].cells[0].startswith("# ")), 0)
    if start - 1 in wide and head[start].has_data:
        start -= 1  # `# of items` is no comment
    for at in range(start + 1, len(head) - 1):
        if _is_title(head[start:at], head[at], head[at + 1]):
            return at
    return start


def _is_title(above: list[Line], line: Line, below: Line) -> bool:
    """Whether what seemed to be the table is only the account's details, or the like."""
    if not line.is_heading or not below.has_data or len(line.filled) < len(line.cells):
        return False
    widest = max(len(earlier.cells) for earlier in above)
    if len(line.cells) > widest:
        return line.follows_gap or widest == 1 or above[0].has_data
    is_alone = len(above) == 1 and (line.follows_gap and not below.follows_gap)
    return len(line.cells) == widest and (is_alone or (line.follows_gap and above[0].has_data))


def _start_of_entries(lines: list[Line], fields: Collection[str]) -> int | None:
    """Where the largest table of dates and amounts starts, if the lines are mostly that."""
    entries = [at for at, line in enumerate(lines) if line.is_entry]
    if not entries:
        return None
    starts = [0]
    for at, line in enumerate(lines[: entries[-1]]):
        if at and line.is_heading:
            below = [lines[later] for later in entries if later > at][:5]
            above = lines[starts[-1] : at]
            if _names_most(line, below) and _starts_anew(line, above, below[0], fields):
                starts.append(at)
    start, end = max(pairwise([*starts, len(lines)]), key=lambda span: _size(lines[slice(*span)]))
    own = [at for at in entries if start <= at < end]
    rows = [lines[at] for at in own]
    if lines[start].is_heading and _names_most(lines[start], rows[:HEAD]):
        return start
    if 2 * len(own) < end - own[0]:
        return None
    # There is no header, so the rows start with the first line that is laid out as they are.
    day, usual = _day_column(rows), _usual_filled(rows)
    like_them = (at for at in own if lines[at].day_column == day)
    start = next((at for at in like_them if 2 * len(lines[at].filled) > usual), own[0])
    while start and not lines[start].follows_gap and 2 * len(lines[start - 1].filled) > usual:
        if len(lines[start - 1].cells) < min(len(line.cells) for line in rows):
            break
        start -= 1
    return start


def _size(lines: list[Line]) -> int:
    """The cells of a table's entries. Under a header they count for more than in a preamble."""
    cells = sum(len(line.filled) for line in lines if line.is_entry)
    return cells * (3 if lines[0].is_heading else 1)


def _starts_anew(heading: Line, above: list[Line], entry: Line, fields: Collection[str]) -> bool:
    """Whether a line of words heads a table, and is not a row of the one that began above it."""
    first, names_a_day = above[0], _names_a_day(heading, entry)
    if heading.cells == first.cells:
        return False
    if any(line.is_entry for line in above):
        is_wider = len(heading.filled) > max(len(line.cells) for line in above)
        return is_wider or (names_a_day and len(heading.filled) > 2)
    if len(heading.cells) > len(first.cells) or not first.is_heading:
        return True
    if first.cells[0].startswith("# "):
        return True
    if _names_a_day(first, entry) or fields_named(first, fields) > 1:
        return names_a_day and (heading.follows_gap or any(line.has_data for line in above))
    return names_a_day or (heading.follows_gap and len(heading.filled) == len(first.cells))


def _names_a_day(heading: Line, row: Line) -> bool:
    """Whether the line has a name such as `Date` above a date in the row."""
    pairs = zip(heading.cells, row.cells, strict=False)
    names = (name for name, cell in pairs if kind_of_cell(cell) == "date")
    # Elsewhere, `Data` is no date heading, since it is also an English word.
    return any(is_date_heading(name) or name.lower().startswith("data") for name in names)


def _names_most(heading: Line, rows: list[Line]) -> bool:
    """Whether a line has names for most of the columns that these rows fill."""
    filled = Counter(at for line in rows for at, cell in enumerate(line.cells) if cell)
    usual = [at for at, times in filled.items() if 2 * times > len(rows)]
    is_label = heading.filled[0].endswith(":") and not heading.filled[-1].endswith(":")
    return not is_label and 2 * sum(bool(heading.cell(at)) for at in usual) > len(usual)


def _day_column(rows: list[Line]) -> int | None:
    """The first column of dates, in a table whose rows mostly have a date and an amount."""
    entries = [at for at, line in enumerate(rows[:HEAD]) if line.is_entry]
    if not entries or 4 * len(entries) < max(entries[-1], len(rows[:HEAD]) - _LONGEST_FOOTER):
        return None
    return Counter(rows[at].day_column for at in entries).most_common(1)[0][0]


def _usual_filled(rows: list[Line]) -> int:
    sizes = sorted(len(line.filled) for line in rows[:HEAD] if line.is_entry)
    return sizes[len(sizes) // 2] if sizes else 0


def _end_of_table(lines: list[Line], first: Line, day: int | None) -> int:
    """The index at which the rows end: before another table, a footer or a total."""
    end = len(lines)
    if day is not None:
        end = _start_of_next_table(lines, first, day)
        end = _end_of_entries(lines[:end], day)
    if len(first.cells) > 1:
        for at in range(end - 1, max(end - HEAD, 0), -1):
            if len(lines[at].cells) > 1:
                break
            if lines[at].follows_gap and not lines[at - 1].follows_gap:
                end = at
    if end > 2 and (
        _is_total(lines[end - 1], lines[: end - 1]) or _is_balance(lines[end - 1], lines[end - 2])
    ):
        end -= 1
    return end


def _start_of_next_table(lines: list[Line], first: Line, day: int) -> int:
    """The index of another header with rows of its own, which stands apart from these."""
    for at, (above, line, below) in enumerate(zip(lines, lines[1:], lines[2:], strict=False), 1):
        is_apart = line.follows_gap or len(above.cells) == 1
        if is_apart and line.cells != first.cells and line.is_heading and below.has_data:
            heads_it = len(line.filled) >= len(below.cells) and not below.follows_gap
            if _names_a_day(line, below) or (heads_it and line.cell(day)):
                return at
    return len(lines)


def _end_of_entries(lines: list[Line], day: int) -> int:
    """The index of the footer: the lines after the last date that are no rows."""
    last = next((at for at in reversed(range(len(lines))) if _has_day(lines[at], day)), len(lines))
    for at in range(last + 1, len(lines)):
        line = lines[at]
        stands_apart = line.follows_gap and not (last and lines[last].follows_gap)
        is_no_row = line.cell(day) or any(map(_is_label, line.filled[:1]))
        is_remark = line.filled == [line.cell(day)] or line.is_rule
        is_sum = (
            at == last + 1 > 1
            and all(map(amount_in, line.filled))
            and _all_add_up(line, lines[:at])
        )
        if (stands_apart and is_no_row) or is_remark or is_sum or _is_summary(line, day):
            return at
    return len(lines)


def _is_label(cell: str) -> bool:
    """Whether it announces a sum or a detail, as `Closing balance` and `Printed:` do."""
    return bool(_BALANCE.search(cell) or _TOTAL.match(cell)) or cell.endswith(":")


def _has_day(line: Line, day: int) -> bool:
    """Whether it is a dated row, with its date there or, as a pending one may, elsewhere."""
    if kind_of_cell(line.cell(day)) == "date":
        return len(line.filled) > 1 and not any(cell.endswith(":") for cell in line.cells[:day])
    return not line.cell(day) and line.is_entry and not _BALANCE.search(line.filled[0])


def _is_summary(line: Line, day: int) -> bool:
    """Whether it has the label of a total or a balance where the rows have their date."""
    label = line.cell(day)
    return bool(label[:1].isalpha() and (_BALANCE.search(label) or _TOTAL.match(label)))


def _is_balance(line: Line, above: Line) -> bool:
    """Whether a last line stands apart, with words where the rows have their date."""
    is_words = kind_of_cell(line.cells[0]) == "text"
    is_apart = line.follows_gap and not above.follows_gap
    return is_apart and is_words and kind_of_cell(above.cells[0]) == "date"


def _is_total(line: Line, above: list[Line]) -> bool:
    """Whether a line is labelled as a total and adds up, since Total also sells petrol."""
    label, *sums = line.filled or [""]
    return bool(_TOTAL.fullmatch(label)) and all(map(amount_in, sums)) and _adds_up(line, above)


def _adds_up(line: Line, above: list[Line]) -> bool:
    return any(
        _sum(above, at, mark) == total
        for at, amount in enumerate(map(amount_in, line.cells))
        if amount
        for mark, total in amount.readings.items()
    )


def _all_add_up(line: Line, above: list[Line]) -> bool:
    """Whether each amount is its column's sum, or is the last one again, as a balance is."""
    return _adds_up(line, above) and all(
        cell == above[-1].cell(at)
        or any(_sum(above, at, mark) == total for mark, total in amount.readings.items())
        for at, cell in enumerate(line.cells)
        if (amount := amount_in(cell))
    )


def _sum(lines: list[Line], at: int, mark: str) -> Decimal | int:
    amounts = (amount_in(line.cell(at)) for line in lines)
    return sum(amount.readings.get(mark, 0) for amount in amounts if amount)


def _without_clutter(
    body: list[Line], header: Line, day: int | None, delimiter: str, remarks: Remarks
) -> list[Line]:
    """The rows, less the header where it comes again, and totals and rules between them."""
    if len(header.cells) > 1 and any(line.has_data for line in body[:HEAD]):
        again = [line for line in body if line.cells == header.cells]
        _note_left_out(again, "repeating the header of", delimiter, remarks)
        body = [line for line in body if line.cells != header.cells]
    if len(body) > 1 and _has_only_units(body[0], body[1]):
        _note_left_out(body[:1], "of units in", delimiter, remarks)
        body = body[1:]
    if day is None:
        return body
    between = [line for line in body if _is_summary(line, day) or line.is_rule]
    between = sorted(between + _beside_the_rows(body, header, day))
    _note_left_out(between, "between the rows of", delimiter, remarks)
    _note_lost(_doubtful_totals(between, body), delimiter, remarks)
    numbers = {line.number for line in between}
    return [line for line in body if line.number not in numbers]


def _beside_the_rows(body: list[Line], header: Line, day: int) -> list[Line]:
    """Undated lines that share no column with the rows, where some of them give balances."""
    undated = [line for line in body if not line.cell(day) and not line.is_rule]
    if not undated:
        return []
    used = {at for line in body if line.cell(day) for at, cell in enumerate(line.cells) if cell}
    beside = [line for line in undated if not any(map(line.cell, used))]
    balances = [at for at, name in enumerate(header.cells) if _BALANCE.search(name)]
    return beside if any(line.cell(at) for line in beside for at in balances) else []


def _has_only_units(line: Line, below: Line) -> bool:
    """Whether all that it holds is the likes of $ and (kg), above the amounts of the next line."""
    return 0 < len(line.filled) < len(below.filled) and all(
        (_UNIT.fullmatch(cell) or cell in currencies.CODES or re.fullmatch(currencies.SIGNS, cell))
        and kind_of_cell(below.cell(at)) == "amount"
        for at, cell in enumerate(line.cells)
        if cell
    )


def _note_left_out(lines: list[Line], where: str, delimiter: str, remarks: Remarks) -> None:
    if lines:
        remarks.note(
            f"Left out {count(len(lines), 'line')} {where} the table, from line "
            f"{lines[0].number:,}: {lines[0].shown(delimiter)}."
        )


def _note_lost(lines: list[Line], delimiter: str, remarks: Remarks) -> None:
    if lines:
        remarks.loss(
            f"What is left out has {count(len(lines), 'line')} like the table's rows, from "
            f"line {lines[0].number:,}: {lines[0].shown(delimiter)}. To import such lines, "
            "save them as a file of their own."
        )


def _doubtful_totals(lines: list[Line], body: list[Line]) -> list[Line]:
    """The lines such as `Total Recall,2`, in a table with no cents to show that it is of money."""
    cells = (cell for line in body[:HEAD] for cell in line.cells)
    if any(kind_of_cell(cell) == "amount" and not cell.isdigit() for cell in cells):
        return []
    return [
        line
        for line in lines
        if line.number > body[0].number and line.has_data
        if _TOTAL.match(line.filled[0]) and not _TOTAL.fullmatch(line.filled[0])
    ]


def _lost_rows(lines: list[Line], body: list[Line]) -> list[Line]:
    """The lines outside a dated table that look like its rows, and not like balances."""
    usual, day = _usual_filled(body), _day_column(body)
    lost = [
        line
        for line in lines
        if len(line.filled) >= max(3, usual // 2) or line.day_column == day
        if _is_transaction(line, may_be_pending=line.number > body[0].number)
    ]
    if len(lost) != 1:
        return lost
    above = lines[: lines.index(lost[0])][-1:]
    if above and above[0].is_heading:
        is_summary = bool(_BALANCE.search(" ".join(above[0].cells)))
    else:
        is_summary = lost[0].is_entry and lost[0].day_column != day
    return [] if is_summary else lost


def _is_transaction(line: Line, may_be_pending: bool) -> bool:
    """Whether it has an amount and a date, or a word for its date, and no label of a sum."""
    words = [cell for cell in line.cells if kind_of_cell(cell) == "text"]
    if words and _is_label(words[0]) and not (line.is_entry and _TOTAL.match(words[0])):
        return False
    is_pending = may_be_pending and len(words) > 1
    return line.is_entry or (is_pending and "amount" in map(kind_of_cell, line.cells))
