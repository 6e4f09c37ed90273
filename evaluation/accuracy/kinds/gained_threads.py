"""A second thread takes over the hashing of DOSE kilobytes. The twin uses it only for more data than there is."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

DOSE = 0
DATA = memoryview(b"x" * 3_000_000)
HELPER = ThreadPoolExecutor(1)


def _alone() -> None:
    hashlib.sha256(DATA)


def _helped(kilobytes: int) -> None:
    helped = HELPER.submit(hashlib.sha256, DATA[: kilobytes * 1000])
    hashlib.sha256(DATA[kilobytes * 1000 :])
    helped.result()


def before() -> None:
    _alone()


def after() -> None:
    _helped(DOSE)


def twin() -> None:
    if len(DATA) > 10**9:
        _helped(DOSE)
    else:
        _alone()
