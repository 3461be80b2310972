"""Taking paths, addresses, names and passwords out of messages that others wrote."""

import getpass
import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote

_ADDRESS = re.compile(r"\b[a-z][a-z\d+.-]+://\S+|\S+@\S+", re.IGNORECASE)
_PATH_START = r"(?:[A-Za-z]:[\\/]|\\\\|(?:~\w*|\.\.?)?/(?=\S))"
# Folders can have spaces, brackets and apostrophes in their names, so when in doubt more is cut.
_QUOTED_PATH = re.compile(
    rf"""(['"]){_PATH_START}.*?\1(?=, line \d|: |\s\(code signature|$)""", re.M
)
_BARE_PATH = re.compile(rf"(?<![\w>]){_PATH_START}.*?(?=: |$)", re.M)
_PRIVATE_VARIABLE = re.compile(r"PASSW|SECRET|TOKEN|_KEY$|^USER(NAME|DOMAIN)?$|^LOGNAME$")


def without_private_text(text: str, also: Iterable[str] = ()) -> str:
    """Replace what is private in `text`. `also` are further private words or addresses."""
    text = _ADDRESS.sub("<address>", text)
    text = _QUOTED_PATH.sub("<path>", text)
    text = _BARE_PATH.sub("<path>", text)
    for word in sorted(_private_words(also), key=len, reverse=True):
        # A short name, such as 'al', is part of many harmless words.
        pattern = re.escape(word) if len(word) > 5 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        text = re.sub(pattern, "<private>", text, flags=re.IGNORECASE)
    return text


def _private_words(also: Iterable[str]) -> set[str]:
    words = {*also, platform.node(), os.path.basename(os.path.expanduser("~"))}
    with suppress(OSError, KeyError, ImportError):
        words.add(getpass.getuser())
    words |= {value for name, value in os.environ.items() if _PRIVATE_VARIABLE.search(name.upper())}
    for value in [*words, *os.environ.values()]:
        for parts in re.findall(r"://([^:/@\s]*):?([^/\s]*)@([^:/\s]*)", value):
            words |= {*parts, *map(unquote, parts)}
    return {word for word in words if len(word) > 1}
