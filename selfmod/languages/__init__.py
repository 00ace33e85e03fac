"""Private. Programs in languages other than Python, which a model changes by retyping them."""

SUFFIXES = {".md": "markdown", ".go": "go"}
