from .analysis.baselines import NoBaselineError, against_baseline, against_latest, between_runs
from .analysis.history import BenchmarkHistory, Entry, read_histories
from .analysis.runs import compare_fixed, compare_runs
from .analysis.shifts import Shift, ShiftGroup, find_shifts
from .errors import BenchError
from .formats import find_files, read_comparison, read_file, read_run
from .project.policy import Policy, failing_rows
from .project.settings import Settings, load_settings
from .records import (
    Comparison,
    Environment,
    Hotspot,
    Method,
    Protocol,
    Result,
    Row,
    Run,
    Shard,
    Side,
    Status,
    Trial,
    Verdict,
)
from .remote import RemoteStore
from .report.export import results_as_csv, results_as_json
from .report.markdown import render_markdown
from .store import ComparisonSummary, NotFoundError, Point, Receipt, RunSummary, Series, Store, every_result

__all__ = [
    "BenchError",
    "BenchmarkHistory",
    "Comparison",
    "ComparisonSummary",
    "Entry",
    "Environment",
    "Hotspot",
    "Method",
    "NoBaselineError",
    "NotFoundError",
    "Point",
    "Policy",
    "Protocol",
    "Receipt",
    "RemoteStore",
    "Result",
    "Row",
    "Run",
    "RunSummary",
    "Series",
    "Settings",
    "Shard",
    "Shift",
    "ShiftGroup",
    "Side",
    "Status",
    "Store",
    "Trial",
    "Verdict",
    "against_baseline",
    "against_latest",
    "between_runs",
    "compare_fixed",
    "compare_runs",
    "every_result",
    "failing_rows",
    "find_files",
    "find_shifts",
    "load_settings",
    "read_comparison",
    "read_file",
    "read_histories",
    "read_run",
    "render_markdown",
    "results_as_csv",
    "results_as_json",
]
