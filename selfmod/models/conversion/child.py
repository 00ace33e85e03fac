"""The process that converts one file, within limits.

Its argument is the file's path, its input a request, and its output a `Converted` or the reason
for a refusal, both in MessagePack.
"""

import resource
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from selfmod.errors import MissingExtra, SetupError
from selfmod.models.conversion.interface import Converted, Format, Wanted
from selfmod.text import megabytes, one_line, shorten


def main() -> None:
    request = sys.stdin.buffer.read()
    format, wanted, seconds, memory = msgspec.msgpack.decode(
        request, type=tuple[Format, Wanted, int, int]
    )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses a limit on memory
        resource.setrlimit(resource.RLIMIT_CPU, (10 * seconds,) * 2)  # should the parent die
        resource.setrlimit(resource.RLIMIT_DATA, (memory,) * 2)
    answer: Converted | str
    try:
        answer = _converted(Path(sys.argv[1]), format, wanted)
    except SetupError as refusal:
        answer = str(refusal)
    except ModuleNotFoundError:
        answer = str(MissingExtra(f"reading a {format} file", "files"))
    except MemoryError:
        answer = f"reading it takes more than {megabytes(memory)} of memory, which is the limit."
    except Exception as error:  # damaged input fails with errors of any class
        cause = shorten(one_line(ascii(str(error))[1:-1]), 80)
        answer = f"it is damaged ({cause or type(error).__name__}). Save or download it again."
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))


def _converted(path: Path, format: Format, wanted: Wanted) -> Converted:
    if format == "PDF":
        from selfmod.models.conversion.pdf import read_pdf

        return read_pdf(path.read_bytes(), wanted)
    if format == "Word":
        from selfmod.models.conversion.word import read_word

        return read_word(path)
    if format == "HEIC":
        import pillow_heif

        pillow_heif.register_heif_opener()
    from selfmod.models.conversion.images import read_image

    return read_image(path, wanted.picture_tokens)


if __name__ == "__main__":
    main()
