"""The server-rendered pages."""

from bench_dashboard.pages import (
    benchmark_list,
    benchmarks,
    comparisons,
    edits,
    evidence,
    overview,
    pulls,
    runs,
    shifts,
    signin,
)
from bench_dashboard.pages.errors import bad_address, server_error
from bench_dashboard.pages.signin import refusal

__all__ = ["ROUTERS", "bad_address", "refusal", "server_error"]

ROUTERS = [
    page.router
    for page in (overview, pulls, benchmark_list, benchmarks, shifts, runs, comparisons, evidence, edits, signin)
]
