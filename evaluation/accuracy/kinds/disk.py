"""DOSE of a journal's records now wait for the disk. The twin writes them in another order."""

import os
import tempfile

from .arithmetic import MILLISECOND, compute

DOSE = 0
RECORDS = 64
RECORD = bytes(512)
JOURNAL = tempfile.TemporaryFile()  # noqa: SIM115


def _write(index: int) -> None:
    compute(2 * MILLISECOND // RECORDS)
    os.pwrite(JOURNAL.fileno(), RECORD, index * len(RECORD))


def before() -> None:
    for index in range(RECORDS):
        _write(index)


def after() -> None:
    for index in range(RECORDS):
        _write(index)
        if index < DOSE:
            os.fsync(JOURNAL.fileno())


def twin() -> None:
    for index in reversed(range(RECORDS)):
        _write(index)
