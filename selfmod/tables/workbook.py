"""Reading a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Generator

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.tables.table import Destination, Remarks, Table

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_workbook(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    yield Progress("Reading")
    raise SelfmodError("It is a workbook, not text. Save it as CSV, and import that.")
