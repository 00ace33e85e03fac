"""Images, PDFs and Word documents. The same arguments give the same bytes."""

import io
import zipfile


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


def exif(
    taken="2025:06:01 18:30:05",
    offset="-03:00",
    gps=("S", (22, 57, 6), "W", (43, 12, 36)),
    orientation=1,
):
    from PIL import Image

    tags = Image.Exif()
    tags[0x0112] = orientation
    tags[0x8769] = {0x9003: taken, 0x9011: offset}
    tags[0x8825] = dict(enumerate(gps, 1))
    return tags.tobytes()


def printed_pdf(*pages, **encryption):
    """A page is a list of (x, y, text), drawn in that order, or "scan".

    A list that starts with "scan" is printed over one.
    """
    from pypdf import PdfReader, PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def named(**entries):
        return DictionaryObject(
            {
                NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
                for key, value in entries.items()
            }
        )

    font = named(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding")
    writer, file = PdfWriter(), io.BytesIO()
    for words in pages:
        if words == "scan":
            writer.append(io.BytesIO(image("PDF", 600, 800)))
            continue
        if is_over_scan := words[:1] == ["scan"]:
            words = words[1:]
        page, drawing = writer.add_blank_page(600, 800), ContentStream(None, writer)
        page[NameObject("/Resources")] = named(Font=named(F=font))
        drawing.set_data(
            "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in words).encode(
                "cp1252"
            )
        )
        page.replace_contents(drawing)
        if is_over_scan:
            page.merge_page(PdfReader(io.BytesIO(image("PDF", 600, 800))).pages[0], over=False)
        page.compress_content_streams()
    if encryption:
        writer.encrypt(**encryption)
    writer.write(file)
    return file.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, **parts):
    """`body`, and any `header` or `footer`, are WordprocessingML."""
    base = "http://schemas.openxmlformats.org"
    office = f"{base}/officeDocument/2006/relationships"
    spaces = f'xmlns:w="{base}/wordprocessingml/2006/main" xmlns:mc="{base}/markup-compatibility/2006" xmlns:a="{base}/drawingml/2006/main" xmlns:r="{office}"'

    def links(targets):
        rows = (
            f'<Relationship Id="{kind}" Type="{office}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        return f'<Relationships xmlns="{base}/package/2006/relationships">{"".join(rows)}</Relationships>'

    files = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types"/>',
        "_rels/.rels": links({"officeDocument": "word/document.xml"}),
        "word/_rels/document.xml.rels": links({kind: f"{kind}.xml" for kind in parts}),
        "word/document.xml": f"<w:document {spaces}><w:body>{body}</w:body></w:document>",
    }
    for kind, content in parts.items():
        tag = {"header": "w:hdr", "footer": "w:ftr"}[kind]
        files[f"word/{kind}.xml"] = f"<{tag} {spaces}>{content}</{tag}>"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return file.getvalue()
