"""What the Messages API accepts. Its limits on bytes are for base64, which is a third larger."""

MAX_TEXT_BYTES = 5_000_000  # more than any window holds
MAX_IMAGE_BYTES = 7_500_000
MAX_REQUEST_BYTES = 90_000_000  # leaves room for the rest of the prompt
MAX_EDGE = 8_000
MANY_IMAGES, MAX_EDGE_AMONG_MANY = 20, 2_000
MAX_PAGES = 600  # and as many images


def most_pages(window: int) -> int:
    return MAX_PAGES if window >= 1_000_000 else 100


def megabytes(size: int) -> str:
    return f"{-(-size // 100_000) / 10:,g} MB"
