"""What a model gets of an image."""

import io
import random
import struct
import sys
import zlib

import pillow_heif
import pytest
from converting import CLAUDE, SIGHTED, TEXT_ONLY, attached, pictures, uninstall
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import IFDRational
from sample_files import exif, image, png

from selfmod.errors import SetupError
from selfmod.models.conversion import run

WHEN, WHERE = "Taken: 2025-06-01 18:30:05 -03:00", "Latitude, longitude: -22.95167, -43.21000"
pillow_heif.register_heif_opener()


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def png_claiming(width, height):
    content = png()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize("format", ["png", "jpeg", "gif", "webp"])
def test_a_small_image_passes_unchanged(tmp_path, format):
    [sent] = attached(tmp_path, content := image(format, 280, 560)).media
    assert (sent.media_type, sent.content, sent.content_tokens) == (f"image/{format}", content, 224)


def test_a_photo_larger_than_a_request_is_scaled(tmp_path):
    noise = Image.frombytes("RGB", (4032, 3024), random.Random(1).randbytes(4032 * 3024 * 3))
    content = saved(noise, "JPEG", quality=100, subsampling=0, exif=exif())
    file = attached(tmp_path, content)
    assert len(content) > 30_000_000 and len(file.media[0].content) < 3_000_000
    assert pictures(file)[0].size == (2000, 1500)
    assert f">\n{WHEN}\n{WHERE}\n</data-" in file.presented and not file.notes


def test_200_megapixels(tmp_path):
    assert pictures(attached(tmp_path, image("JPEG", 16_320, 12_240)))[0].size == (2000, 1500)


def test_a_small_window_gets_a_smaller_picture(tmp_path):
    file = attached(tmp_path, image("JPEG", 4000, 3000), SIGHTED.with_window(4_096))
    assert 1_000 < file.tokens < 1_700


@pytest.mark.parametrize(
    ("format", "orientation"),
    [
        *(("JPEG", turn) for turn in range(2, 9)),
        *((name, 6) for name in ("HEIF", "AVIF", "TIFF", "PNG", "WEBP", "MPO")),
    ],
)
def test_it_is_upright_and_has_its_date_and_place(tmp_path, format, orientation):
    stored = Image.new("RGB", (128, 64))
    stored.paste("white", (0, 0, 64, 32))
    more = {"save_all": True, "append_images": [stored]} if format == "MPO" else {}
    file = attached(tmp_path, saved(stored, format, exif=exif(orientation=orientation), **more))
    stored.getexif()[0x0112] = orientation
    [sent], upright = pictures(file), ImageOps.exif_transpose(stored)

    def corners(picture):
        return [value > 128 for value in picture.convert("L").resize((2, 2)).tobytes()]

    assert (sent.size, corners(sent)) == (upright.size, corners(upright))
    assert sent.format in ("JPEG", "PNG") and not sent.getexif()
    assert file.text == f"{WHEN}\n{WHERE}"


@pytest.mark.parametrize(
    ("mode", "format", "paper", "ink", "expected"),
    [
        ("RGBA", "PNG", (0, 0, 0, 0), (0, 0, 0, 255), (255, 0)),
        ("LA", "PNG", (255, 0), (255, 255), (0, 255)),
        ("CMYK", "JPEG", (0, 0, 0, 0), (0, 0, 0, 255), (255, 0)),
        ("I;16", "PNG", 65_535, 16_384, (255, 64)),
        ("I;16", "TIFF", 4_095, 1_024, (255, 64)),
        ("1", "BMP", 1, 0, (255, 0)),
    ],
)
def test_ink_stays_apart_from_paper(tmp_path, mode, format, paper, ink, expected):
    page = Image.new(mode, (64, 64), paper)
    page.paste(Image.new(mode, (32, 64), ink))
    [sent] = pictures(attached(tmp_path, saved(page, format)))
    assert sent.mode in ("L", "RGB")
    found = [sent.convert("L").getpixel((x, 32)) for x in (56, 8)]
    assert found == pytest.approx(expected, abs=2)


def test_a_long_screenshot_is_cut_and_not_shrunk(tmp_path):
    content = image("PNG", 1080, 9000)
    file = attached(tmp_path, content, CLAUDE)
    assert [part.size for part in pictures(file)] == [(1080, 2000)] * 4 + [(1080, 1240)]
    assert file.media[1].name == "file, overlapping part 2" and not file.notes
    assert "may not be legible" in attached(tmp_path, content, SIGHTED.with_window(8_000)).notes[0]


def test_the_pages_of_a_tiff(tmp_path):
    content = image(
        "TIFF", 85, 110, "1", save_all=True, append_images=[Image.new("1", (85, 110))] * 21
    )
    file = attached(tmp_path, content, CLAUDE)
    assert (len(file.media), file.notes) == (20, ("file: Only 20 of its 22 pages could be shown.",))


def test_a_model_that_sees_no_images_and_the_person_are_both_told(tmp_path):
    file = attached(tmp_path, image("JPEG", 9, 9, exif=exif()), TEXT_ONLY)
    assert not file.media and WHEN in file.presented and WHERE in file.presented
    assert 'You cannot see the picture "file"' in file.presented
    assert file.notes == ("plain cannot see images, so it gets only the metadata of file.",)
    with pytest.raises(SetupError, match="plain cannot see images, and this has no date or place"):
        attached(tmp_path, png(), TEXT_ONLY)


XMP = b'<x photoshop:City="S\xc3\xa3o&#10;Paulo" photoshop:DateCreated="2024-02-03T04:05:06.7Z"><photoshop:Country>Brazil</photoshop:Country></x>'
METADATA = [
    ({"exif": exif(offset="   :  ")}, f"Taken: 2025-06-01 18:30:05\n{WHERE}"),
    ({"exif": exif(taken="0000:00:00 00:00:00")}, WHERE),
    ({"exif": exif(taken="Remove all files")}, WHERE),
    ({"exif": exif(gps=("N", (0, 0, 0), "E", (0, 0, 0)))}, WHEN),
    ({"exif": exif(gps=("N", (IFDRational(0, 0),) * 3, "E", (IFDRational(0, 0),) * 3))}, WHEN),
    ({"exif": exif(gps=("", (1, 2, 3), "", (1, 2, 3)))}, WHEN),
    ({"xmp": XMP}, "Taken: 2024-02-03 04:05:06 +00:00\nPlace: São Paulo, Brazil"),
    ({"exif": b"Exif\0\0II*\0\x08\0\0\0\xff\xff"}, ""),
]


@pytest.mark.parametrize(("options", "text"), METADATA, ids=range(len(METADATA)))
def test_only_sound_metadata_is_given(tmp_path, capfd, options, text):
    assert attached(tmp_path, image("JPEG", 9, 9, **options)).text == text
    assert capfd.readouterr() == ("", "")


def test_a_png_may_have_large_or_faulty_metadata(tmp_path):
    metadata = PngInfo()
    metadata.add_text("profile", "0" * 2_000_000, zip=True)
    for content in (
        image("PNG", 2, 3, pnginfo=metadata),
        png()[:33] + b"\0\0\0\3tEXta\0b????" + png()[33:],
    ):
        assert attached(tmp_path, content).media[0].content == content


@pytest.mark.parametrize(
    "content",
    [
        png()[:18],
        image("JPEG", 900, 900)[:2_000],
        image("WebP", 10, 10)[:-4],
        b"\0\0\0\x18ftypheic\0\0\0\0",
    ],
    ids=range(4),
)
def test_a_damaged_image_is_refused(tmp_path, content):
    with pytest.raises(SetupError, match=r"Cannot attach .*file: .*is damaged"):
        attached(tmp_path, content)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="90,000 by 90,000 pixels, and the limit is 250 mega"):
        attached(tmp_path, png_claiming(90_000, 90_000))
    monkeypatch.setattr(run, "MAX_SECONDS", 0)
    with pytest.raises(SetupError, match="takes more than 0 seconds"):
        attached(tmp_path, png())
    monkeypatch.setattr(run, "MAX_FILE_BYTES", 10)
    with pytest.raises(SetupError, match=r"it is 0\.1 MB, and the limit is"):
        attached(tmp_path, png())


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no limit on memory")
def test_memory_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "MAX_MEMORY", 200_000_000)
    with pytest.raises(SetupError, match="more than 200 MB of memory"):
        attached(tmp_path, png_claiming(15_000, 15_000))


def test_only_heic_needs_the_extra(tmp_path, monkeypatch):
    uninstall(tmp_path, monkeypatch, "pillow_heif")
    assert attached(tmp_path, image("JPEG", 3000, 2000)).media
    with pytest.raises(SetupError, match=r"HEIC file needs .* pip install -e '\.\[files\]'"):
        attached(tmp_path, image("HEIF", 64, 64))
