"""The manual's pages, and the blocks of code on them."""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("tests/*/README.md"))]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(str(page.relative_to(ROOT)), token.map[0] + 1, token.info.strip(), token.content)
    for page in PAGES
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8"))
    if token.type in ("fence", "code_block")
]


def blocks(language, page=None):
    return [block for block in BLOCKS if block.language == language and page in (None, block.page)]


def pages_with(language):
    return sorted({block.page for block in blocks(language)})
