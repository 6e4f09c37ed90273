"""Benchmarks' other metrics, and what a comparison found in them. No stored row is touched."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "v0002"
down_revision = "v0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _needed(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _key(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "metric_series",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("project_id", sa.Integer, sa.ForeignKey("projects.id"), nullable=False),
        *_needed(digest=sa.LargeBinary, name=TEXT, metric=TEXT, unit=TEXT),
        *_needed(higher_is_better=sa.Boolean, exact=sa.Boolean),
        sa.UniqueConstraint("project_id", "digest"),
    )
    op.create_table(
        "readings",
        _key("run_id", "runs"),
        _key("series_id", "metric_series"),
        *_needed(higher_is_better=sa.Boolean, value=sa.Double),
        sa.Column("note", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table("run_readings", _key("run_id", "runs"), *_needed(series_ids=sa.LargeBinary, numbers=sa.LargeBinary))
    op.create_table(
        "amendments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), nullable=False),
    )
    op.create_table("comparison_tallies", _key("comparison_id", "comparisons"), *_needed(tally=sa.Text))
