"""`bench site`."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli.options import DbOption, ProjectOption

app = typer.Typer()


@app.command()
def site(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder, or an earlier site.")],
    last: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=5000,
            metavar="N",
            help="How many runs each history shows.  [default: fewer for a larger suite]",
        ),
    ] = None,
    forge: Annotated[
        str, typer.Option(metavar="URL", help="Where commits and pull requests of owner/name projects are.")
    ] = "https://github.com",
    project: ProjectOption = None,
    db: DbOption = None,
) -> None:
    """Write the dashboard as static files, for any web host."""
    from bench_cli.stores import open_database
    from bench_cli.terminal import tell
    from bench_core import wording
    from bench_core.project.context import Context
    from bench_core.workflows.reading import HOW_TO_FILL, pick_project
    from bench_dashboard import Options
    from bench_dashboard.static_site import write_site
    from bench_db import SqlStore

    context = Context()
    options = Options(forge=forge, policy=context.settings.policy())
    with open_database(db) as database:
        store = SqlStore(database)
        chosen = pick_project(context, store, project) if store.projects() else ""
        written = write_site(db or database.place, chosen, folder, options, last)
    tell(f"Wrote {wording.count(written.pages, 'page')}, {written.size / 1e6:.0f} MB.")
    if not chosen:
        tell(f"warning: the store is empty, and so is the site. {HOW_TO_FILL}.")
    if written.last and not last:
        tell(f"note: to keep the site small, histories show the last {written.last:,} runs. --last sets how many.")
    print(folder / "index.html")
