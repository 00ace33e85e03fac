"""An image file as the upright, opaque pictures that a model can take in a number of tokens."""

import io
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from PIL import ExifTags, Image, ImageFile, ImageStat, PngImagePlugin, UnidentifiedImageError

from selfmod.errors import SetupError
from selfmod.models.conversion.interface import MAX_PICTURES, Converted, Picture, picture_tokens
from selfmod.models.conversion.metadata import date_and_place, exif_of

MAX_PIXELS = 250_000_000
MAX_EDGE = 2_000  # Claude takes no larger among many images, and uses little more
PAGE_TOKENS = 1_500  # the fewest in which a page of print can be read

_AS_THEY_ARE = "PNG", "JPEG", "GIF", "WEBP"
_LOSSLESS = "PNG", "GIF", "BMP", "TIFF"
_MOST_BYTES_AS_IT_IS = 3_700_000  # 5 MB in base64, which some providers take at most
_MOST_PNG_BYTES = 1_000_000
_LONG = 2.5  # a phone's screen is up to 2.4 times as high as it is wide
_STRIP_WIDTH, _LEGIBLE_WIDTH = 1_400, 600
_OVERLAP = 60  # so that a line of text is whole in one of two parts
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: Path, tokens: int) -> Converted:
    """Its date and place, and its pictures unless there are no tokens for them."""
    image = _opened(path)
    if not tokens:
        return Converted(date_and_place(image))
    size = image.size
    image.draft(None, (MAX_EDGE, MAX_EDGE))  # a large JPEG is then decoded at a fraction
    image.load()
    text = date_and_place(image)
    if (pages := _pages(image)) > 1:
        shown = pages_within(pages, tokens)
        pictures = []
        for page in range(shown):
            image.seek(page)
            _require_few_pixels(image)
            picture = scaled(_plain(image), tokens // shown, is_lossless=True)
            pictures.append(replace(picture, part=f", page {page + 1}"))
        gap = f"Only {shown} of its {pages} pages could be shown."
        return Converted(text, tuple(pictures), gaps=(gap,) * (shown < pages))
    plain, is_lossless = _plain(image), image.format in _LOSSLESS
    if plain.height > max(MAX_EDGE, _LONG * plain.width):
        parts, width = _cut(plain, tokens, is_lossless)
        gap = "It is so long that it was shrunk, and small print may not be legible."
        return Converted(text, parts, gaps=(gap,) * (width < min(plain.width, _LEGIBLE_WIDTH)))
    is_small = _scale(size, tokens) == 1 and path.stat().st_size <= _MOST_BYTES_AS_IT_IS
    if plain is image and is_small and image.format in _AS_THEY_ARE:
        media_type = f"image/{image.format.lower()}"
        return Converted(text, (Picture(path.read_bytes(), media_type, picture_tokens(*size)),))
    return Converted(text, (scaled(plain, tokens, is_lossless),))


def pages_within(pages: int, tokens: int) -> int:
    """How many of these pages can be shown legibly."""
    return max(1, min(pages, MAX_PICTURES, tokens // PAGE_TOKENS))


def scaled(image: Image.Image, tokens: int, is_lossless: bool = False) -> Picture:
    """The image, shrunk if it is too large for a model or for these tokens."""
    return _encoded(_resized(image, _scale(image.size, tokens)), is_lossless)


def _opened(path: Path) -> Image.Image:
    Image.MAX_IMAGE_PIXELS = None  # its refusal does not tell the size
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    ImageFile.LOAD_TRUNCATED_IMAGES = True  # which passes over faulty metadata, as viewers do
    try:
        image = Image.open(path)
    except UnidentifiedImageError:
        raise SetupError(
            "the image is damaged, or is a camera's raw file. Save it again, as a JPEG or PNG."
        ) from None
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    _require_few_pixels(image)
    return image


def _require_few_pixels(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise SetupError(
            f"it is {image.width:,} by {image.height:,} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Scale it down, or cut it into parts."
        )


def _pages(image: Image.Image) -> int:
    """The pages of a scan. Other formats' further frames are animation, depth or previews."""
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def _plain(image: Image.Image) -> Image.Image:
    """It as a viewer shows it: upright, opaque and in 8 bits. The same object if it is so now."""
    image.load()  # which turns a TIFF upright
    turn = _UPRIGHT.get(exif_of(image).get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):  # a plain conversion would clip nearly all to white
        image = image.convert("F")
        brightest = cast(float, image.getextrema()[1]) or 1
        image = image.point(lambda value: value * (255 / brightest)).convert("L")
    elif image.has_transparency_data:
        image = _opaque(image)
    elif image.mode not in ("1", "L", "P", "RGB"):
        image = image.convert("RGB")
    return image if turn is None else image.transpose(turn)


def _opaque(image: Image.Image) -> Image.Image:
    """It on white, or on black if what is drawn is itself white."""
    layer = image.convert("RGBA")
    alpha = layer.getchannel("A")
    if alpha.getextrema()[0] == 255:
        return image
    is_white = ImageStat.Stat(layer.convert("L"), alpha).extrema[0][0] > 200
    background = Image.new("RGB", image.size, "black" if is_white else "white")
    background.paste(layer, mask=alpha)
    return background


def _scale(size: tuple[int, int], tokens: int) -> float:
    width, height = size
    most = min(1, MAX_EDGE / max(size))
    return _largest(most, lambda scale: picture_tokens(width * scale, height * scale) <= tokens)


def _largest(scale: float, fits: Callable[[float], bool]) -> float:
    """The scale, or about the largest below it that fits."""
    while not fits(scale) and scale > 0.001:
        scale *= 0.95
    return scale


def _cut(image: Image.Image, tokens: int, is_lossless: bool) -> tuple[tuple[Picture, ...], int]:
    """A long screenshot or till roll as parts from the top down, and their width."""

    def tops(scale: float) -> range:
        return range(0, max(1, math.ceil(image.height * scale) - _OVERLAP), MAX_EDGE - _OVERLAP)

    def fits(scale: float) -> bool:
        heights = [min(MAX_EDGE, image.height * scale - top) for top in tops(scale)]
        needed = sum(picture_tokens(image.width * scale, height) for height in heights)
        return len(heights) <= MAX_PICTURES and needed <= tokens

    scale = _largest(min(1, _STRIP_WIDTH / image.width), fits)
    strip = _resized(image, scale)
    boxes = [(0, top, strip.width, min(top + MAX_EDGE, strip.height)) for top in tops(scale)]
    parts = (
        replace(_encoded(strip.crop(box), is_lossless), part=f", overlapping part {number}")
        for number, box in enumerate(boxes, 1)
    )
    return tuple(parts), strip.width


def _resized(image: Image.Image, scale: float) -> Image.Image:
    if image.mode not in ("L", "RGB"):  # a palette or one bit would be resized without smoothing
        image = image.convert("L" if image.mode == "1" else "RGB")
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def _encoded(image: Image.Image, is_lossless: bool) -> Picture:
    """It as a PNG, which keeps print sharp, if it was lossless and that is small. Else a JPEG."""
    image.info.clear()
    tokens = picture_tokens(*image.size)
    if is_lossless:
        image.save(file := io.BytesIO(), "PNG")
        if file.tell() <= _MOST_PNG_BYTES:
            return Picture(file.getvalue(), "image/png", tokens)
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return Picture(file.getvalue(), "image/jpeg", tokens)
