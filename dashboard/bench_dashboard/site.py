"""What all requests share."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from bench_core.errors import BenchError
from bench_core.project.policy import Policy
from bench_dashboard.findings import Findings
from bench_db import Database, SqlStore, Tokens


@dataclass(frozen=True)
class Options:
    """`policy` judges the projects whose runs carry none. A stored comparison keeps the verdicts that it came with."""

    private: bool = False
    root_path: str = ""
    forge: str = "https://github.com"
    policy: Policy = field(default_factory=Policy)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", self.prefix, re.ASCII):
            raise BenchError(f"--root-path needs a plain path such as /bench, not {self.root_path!r}")
        if not self.forge.startswith(("https://", "http://")):
            raise BenchError(f"--forge needs an address such as https://github.com, not {self.forge!r}")

    @property
    def prefix(self) -> str:
        """What every link begins with: nothing, or such as `/bench`."""
        return f"/{self.root_path.strip('/')}".rstrip("/")


class Site:
    def __init__(self, database: Database, options: Options) -> None:
        self.options = options
        self.store = SqlStore(database)
        self.tokens = Tokens(database)
        self.findings = Findings(self.store, options.policy)
        # Uploads queue without holding a thread, so that a burst of them leaves the pages theirs.
        self.upload_turns = CapacityLimiter(1)


async def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


SiteDep = Annotated[Site, Depends(site_of)]
