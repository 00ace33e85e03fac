"""Blank images and PDFs. The same arguments give the same bytes."""

import io


def image(format, width, height, mode="L", **options):
    from PIL import Image

    file = io.BytesIO()
    Image.new(mode, (width, height)).save(file, format, **options)
    return file.getvalue()


def png(width=2, height=3):
    return image("PNG", width, height)


def pdf(pages=1, **encryption):
    """`encryption` holds the arguments of `PdfWriter.encrypt`."""
    from pypdf import PdfWriter

    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(72, 72)
    if encryption:
        writer.encrypt(**encryption)
    writer.write(file)
    return file.getvalue()
