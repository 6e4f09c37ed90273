"""Edits as a titled table."""

from collections.abc import Sequence

from bench_core.analysis.editing import describe
from bench_core.edits import Edit
from bench_core.report.listings import Listing


def edit_listing(project: str, edits: Sequence[Edit]) -> Listing:
    rows = [(f"{edit.time:%Y-%m-%d}", edit.who or "", describe(edit), edit.reason or "") for edit in edits]
    return Listing(f"Edits of {project}, newest first", (), ("Date", "Who", "Edit", "Reason"), rows)
