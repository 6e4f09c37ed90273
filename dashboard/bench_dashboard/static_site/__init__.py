"""The dashboard as static files. They are the server's own pages, found by following links from the overview."""

from bench_dashboard.static_site.build import Written, write_site

__all__ = ["Written", "write_site"]
