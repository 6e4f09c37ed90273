"""Pieces of GitHub Flavored Markdown in which any text stays text.

GitHub finds mentions, issue references, commit ids, emoji and maths after it has parsed the Markdown, so a
backslash does not stop them. Only a code span does.
"""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

__all__ = ["code", "link", "prose", "table"]

_WORD = re.compile(r"(?<!\S)`([^`]+)`([.,;:)]*)(?!\S)|(\S+?)([.,;:]*)(?!\S)")
_HARMLESS = re.compile(r"(?:[^\W_]|[-+±×–%(),;'\"/?]|(?<=\d)\.(?=\d))+")
_REFERENCE = re.compile(r"gh-\d|[0-9a-f]{7}", re.IGNORECASE)
_STARTS_BLOCK = re.compile(r"[-+]+|\d+\)|\d+\.")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def code(text: str) -> str:
    """A name, as a code span on one line. Control characters are spelled out."""
    if not text:
        return ""
    text = _printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def prose(text: str) -> str:
    """A sentence on one line, in which each word that GitHub might act on has become a code span."""

    def guard(match: re.Match[str]) -> str:
        if match[1]:
            return code(match[1]) + match[2]
        opens_block = match.start() == 0 and _STARTS_BLOCK.fullmatch(match[0])
        harmless = _HARMLESS.fullmatch(match[3]) and not _REFERENCE.search(match[3]) and not opens_block
        return match[0] if harmless else code(match[3]) + match[4]

    return _WORD.sub(guard, " ".join(text.split()))


def link(title: str, address: str) -> str:
    return f"[{prose(title)}]({quote(address, safe='%/:?&=@[]+')})"


def linked(markdown: str, address: str) -> str:
    """A link around text that is Markdown already. The address keeps its fragment."""
    return f"[{markdown}]({quote(address, safe='%/:?&=@[]+#')})"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, left: Sequence[str] = ("Name",)) -> str:
    """A table of cells that are Markdown already: pass users' text through `code` or `prose` first.

    Columns in `left` hold text; the rest hold numbers.
    """
    rule = [":--" if header in left else "--:" for header in headers]
    # A pipe ends a cell even inside a code span.
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (headers, rule, *rows))
    return "\n".join(f"| {line} |" for line in lines)
