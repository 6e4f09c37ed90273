"""A second thread hashed DOSE kilobytes of the data, and is gone. The twin gives it the other of two equal parts."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

DOSE = 0
DATA = memoryview(b"x" * 3_000_000)
HELPER = ThreadPoolExecutor(1)


def _parts(kilobytes: int) -> tuple[memoryview, memoryview, memoryview]:
    size = kilobytes * 1000
    return DATA[:size], DATA[size : 2 * size], DATA[2 * size :]


def before() -> None:
    first, second, rest = _parts(DOSE)
    helped = HELPER.submit(hashlib.sha256, first)
    hashlib.sha256(second)
    helped.result()
    hashlib.sha256(rest)


def after() -> None:
    for part in _parts(DOSE):
        hashlib.sha256(part)


def twin() -> None:
    first, second, rest = _parts(DOSE)
    helped = HELPER.submit(hashlib.sha256, second)
    hashlib.sha256(first)
    helped.result()
    hashlib.sha256(rest)
