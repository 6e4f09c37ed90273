"""`bench merge`."""

from pathlib import Path
from typing import Annotated

import typer

from bench_cli import options

app = typer.Typer()


@app.command()
def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="SHARD.json...", help="Every shard's comparison JSON.")],
    style: options.FormatOption = options.Format.TABLE,
    fail_on: options.FailOnOption = None,
    output: options.OutputOption = None,
    db: options.DbOption = None,
    server: options.ServerOption = None,
) -> None:
    """Join the shards of one comparison; store and print it."""
    from bench_cli import output as out
    from bench_cli.measuring import binding_settings
    from bench_cli.stores import open_store
    from bench_core.analysis.shards import merge as join
    from bench_core.formats import read_comparison
    from bench_core.project.git import Repository

    out.check_writable(output)
    comparison = join({str(path): read_comparison(path) for path in shards})
    rules = binding_settings(Repository.find(Path.cwd()), comparison.base.commit, comparison.pr)
    gate = out.gate(fail_on, rules)
    with open_store(db, server) as store:
        out.print_comparison(comparison, style, output)
        store.add([comparison])
    out.conclude([comparison], gate)
