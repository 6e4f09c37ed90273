"""The server-rendered pages."""

from bench_dashboard.pages import benchmarks, comparisons, evidence, overview, pulls, runs, signin
from bench_dashboard.pages.signin import refusal

__all__ = ["ROUTERS", "refusal"]

ROUTERS = [page.router for page in (overview, pulls, benchmarks, runs, comparisons, evidence, signin)]
