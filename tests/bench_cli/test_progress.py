import io

from rich.console import Console

from bench_cli.progress import Bar, Log


class Clock:
    now = 0

    def __call__(self):
        return self.now


def test_a_log_gets_a_line_every_half_minute_with_the_time_left():
    clock, text = Clock(), io.StringIO()
    log = Log(Console(file=text), clock)
    for clock.now in range(1, 61):
        log.setting_up("base (9f2c)", clock.now, f"\x1b[32m[bold]{clock.now} ##[error]\x1b[0m")
    log.expect(240)
    log.phase("Measuring", 100)
    for clock.now in (70, 280, 290, 400):
        log.advance("test_sort")
    assert text.getvalue().splitlines() == [
        "Setting up base (9f2c), 1 s so far: [bold]1 ## [error]",
        "Setting up base (9f2c), 32 s so far: [bold]32 ## [error]",
        "Measuring (about 4 min left)",
        "Measuring: 2 of 100 samples (about 20 s left)",
        "Measuring: 4 of 100 samples",
    ]


def test_the_bar_shows_the_set_up_and_the_time_left():
    console = Console(file=io.StringIO(), width=120)
    bar = Bar(console, Clock())
    bar.setting_up("head (41d0)", 12, "[ 50%] Building [red]")
    bar.expect(42)
    console.print(bar.display)
    for part in ("Setting up the head, 12 s", "about 45 s left", "[ 50%] Building [red]"):
        assert part in console.file.getvalue()
