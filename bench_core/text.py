"""From bytes to text, for every file that users give."""

import json


class EncodingError(ValueError):
    """The message continues a sentence that begins with the file's name."""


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
