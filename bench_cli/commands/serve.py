"""`bench serve`."""

from typing import Annotated

import typer

from bench_cli.options import DbOption

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="[default: 8000, or a free one if that is taken]"),
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Ask for a token for reading too.")] = False,
    root_path: Annotated[
        str, typer.Option(metavar="PATH", help="The sub-path that a proxy serves it under, such as /bench.")
    ] = "",
    forge: Annotated[
        str, typer.Option(metavar="URL", help="Where commits and pull requests of owner/name projects are.")
    ] = "https://github.com",
    db: DbOption = None,
) -> None:
    """Serve the dashboard and its JSON API."""

    from bench_cli.stores import open_database
    from bench_cli.terminal import tell
    from bench_core.project.context import Context
    from bench_dashboard import Options, create_app
    from bench_dashboard.server import address_of, listen, run

    policy = Context().settings.policy()
    options = Options(private=private, root_path=root_path, forge=forge, policy=policy)
    with listen(host, port) as listener, open_database(db) as database:
        application = create_app(database, options)
        tell(f"Serving {database.place}. Press Ctrl-C to stop.")
        print(f"Dashboard: {address_of(listener)}{options.prefix}/", flush=True)
        run(application, listener)
