"""Runs' ratios and policies, and edits. No stored row is touched."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "v0003"
down_revision = "v0002"


def _needed(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _key(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), primary_key=True)


def _project() -> sa.Column[int]:
    return sa.Column("project_id", sa.Integer, sa.ForeignKey("projects.id"), nullable=False)


def upgrade() -> None:
    unmeasured = sa.text("status <> 'measured'")
    columns = ["run_id", "series_id", "status"]
    op.create_index("unmeasured_results", "results", columns, sqlite_where=unmeasured, postgresql_where=unmeasured)
    op.create_table("pairings", _key("run_id", "runs"), *_needed(commits=sa.Text))
    for name in ("run_ratios", "reading_ratios"):
        op.create_table(name, _key("run_id", "runs"), *_needed(series_ids=sa.LargeBinary, numbers=sa.LargeBinary))
    op.create_table("policies", _key("run_id", "runs"), *_needed(document=sa.Text))
    op.create_table(
        "edits",
        sa.Column("id", sa.Integer, primary_key=True),
        _project(),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
        *_needed(document=sa.Text),
    )
    op.create_table("run_keys", _key("run_id", "runs"), *_needed(digest=sa.LargeBinary, whole=sa.LargeBinary))
    op.create_table("hidden_runs", _key("run_id", "runs"))
    op.create_table("hidden_comparisons", _key("comparison_id", "comparisons"))
    op.create_table("revisions", sa.Column("id", sa.Integer, primary_key=True), _project())
