"""Names that stand for no file of the user's."""

import re

_TEMPORARY = re.compile(
    r"\..*|~\$.*|.*~|#.*#|4913|Icon\r|thumbs\.db|desktop\.ini|__MACOSX|__pycache__|node_modules"
    r"|.*\.(sw[opx]|te?mp|part|partial|filepart|crdownload|download|opdownload|!qb|!ut|crswap)"
    r"|.*___jb_(tmp|old)___|~syncthing~.*",
    re.IGNORECASE | re.DOTALL,
)


def is_passed_over(name: str) -> bool:
    """Hidden, or an editor's or a download's. That goes for folders too."""
    return bool(_TEMPORARY.fullmatch(name))
