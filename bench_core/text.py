"""From bytes to text, for every file that users give, and from their text to a terminal."""

import json
import re


class EncodingError(ValueError):
    """The message continues a sentence that begins with the file's name."""


def printable(text: str) -> str:
    """With every control code but line ends and tabs spelt out, so that a terminal shows it and does not obey it."""
    return re.sub(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def decode(content: bytes) -> str:
    """The text of UTF-8, UTF-16 or UTF-32, without a byte-order mark. No bad byte is guessed at."""
    try:
        return content.decode(json.detect_encoding(content)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        raise EncodingError(
            f"is not valid {error.encoding.upper()}: line {line} has the byte {error.object[error.start]:#04x}. "
            "Save it as UTF-8"
        ) from error
