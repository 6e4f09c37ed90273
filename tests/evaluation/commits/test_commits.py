import pytest

from evaluation import commands
from evaluation.commits import tables
from evaluation.commits.__main__ import main
from evaluation.commits.history import Commit, first_parent_commits, spread
from evaluation.commits.measuring import Replay, forget_failures, load
from evaluation.commits.score import Replayed

COMMIT = Commit("a" * 40, "b" * 40, "A | subject")
PLAIN = {"setup": 20, "pytest": 80}


def compared(seconds=10, **rows):
    """Each row is its verdict and whether it is reached."""
    listed = [{"name": n, "verdict": v, "reached": reached, "change": 0.0} for n, (v, reached) in rows.items()]
    return {"seconds": seconds, "comparison": {"rows": listed}}


def report(*measurements):
    return tables.report([Replayed(COMMIT, *each, *[{}] * (4 - len(each))) for each in measurements]).splitlines()


def test_ratios_leave_out_commits_that_did_not_run_and_the_tables_name_them():
    nothing_timed = {"seconds": 1, "comparison": {"rows": [{"name": "a", "verdict": "failed", "reached": False}]}}
    lines = report(
        (compared(20, a=("same", False), b=("same", False)), PLAIN),
        (compared(60, a=("slower", True), b=("same", False)), {"setup": 1, "pytest": 1, "error": "No pytest"}),
        (compared(100, a=("same", None), b=("same", None)),),
        ({"seconds": 1, "error": "It broke"},),
        (nothing_timed,),
        (),
    )
    assert "| Commits that ran |  | 3 of 6, 1 not tried yet |" in lines
    assert "| Mean share of rows reached |  | 50% |" in lines
    assert "| Two plain runs, timed on 1 of the commits |  | 100 s |" in lines
    assert "| Wall time against them, commits that reach nothing | at most 0.35× | 0.20× (20 s) |" in lines
    assert "| The same, mean of all commits | at most 0.6× | 0.60× (60 s) |" in lines
    assert "| The same, the 1 that reach every row and flag none | at most 1.5× | 1.00× (100 s) |" in lines
    assert "| Both, if only `bench` is charged for `setup` |  | 0.25× (20 s), 0.75× (60 s) |" in lines
    assert "| Of those, flagged twice and called untouched | none | – |" in lines
    assert [line.split("`")[-2] for line in lines[-3:]] == [
        "No pytest",
        "It broke",
        "No benchmark was timed on both sides.",
    ]


def test_a_miss_is_an_untouched_row_that_is_flagged_twice_in_one_direction():
    untouched, slower = ("same", False), ("slower", None)
    default = compared(
        missed=untouched, once=untouched, turned=untouched, screened=("slower", False), hit=("same", True)
    )
    first = compared(missed=slower, once=slower, turned=slower, screened=slower, hit=slower)
    second = compared(missed=slower, once=("same", None), turned=("faster", None), screened=slower, hit=slower)
    lines = report((default, {}, first, second), (default, {}, first))
    assert "| Commits with an unreached row, checked by `--all` |  | 1 of 2 |" in lines
    assert "| Of those, flagged twice and called untouched | none | 1 |" in lines
    assert "| Flagged twice, and not called untouched |  | 1 |" in lines


@pytest.mark.parametrize(
    ("reached", "verdict", "runs"), [(True, "slower", 1), (False, "same", 2), (False, "slower", 3)]
)
def test_all_runs_only_where_it_could_show_a_miss_and_nothing_runs_twice(tmp_path, monkeypatch, reached, verdict, runs):
    asked = []

    def compare(_self, _commit, *options):
        asked.append(options)
        return compared(a=(verdict, None) if options else ("same", reached))

    monkeypatch.setattr(Replay, "_compare", compare)
    for _ in range(2):
        Replay(tmp_path, commands.Suite(), tmp_path, tmp_path).check(COMMIT)
    assert len(asked) == runs
    assert len(load(tmp_path, COMMIT).flagged_twice) == (runs == 3)


def test_only_a_failed_measurement_is_made_again(tmp_path, monkeypatch):
    answers = [{"error": "It broke"}, compared(a=("same", True))]
    monkeypatch.setattr(Replay, "_compare", lambda *_: answers.pop(0))
    for _ in range(3):
        forget_failures(tmp_path)
        Replay(tmp_path, commands.Suite(), tmp_path, tmp_path).default(COMMIT)
    assert load(tmp_path, COMMIT).ran


def test_plain_runs_are_spread_from_the_first_commit_to_the_last():
    assert [spread(range(15), count) for count in range(4)] == [[], [0], [0, 14], [0, 7, 14]]


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "shop"
    (folder / "src").mkdir(parents=True)
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --benchmark-disable -p no:schemathesis\n")
    (folder / "test_shop.py").write_text("import shop\ndef test_total(benchmark):\n    benchmark(shop.total)\n")
    commands.call(folder, "git", "init", "--quiet")
    for number in range(3):
        (folder / "src/shop.py").write_text(f"def total():\n    return sum(range({number}, 900))\n")
        commands.call(folder, "git", "add", ".")
        commands.call(folder, "git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", f"-m{number}")
    return folder


def test_commits_come_oldest_first_each_with_its_parent(repository):
    first, second = first_parent_commits(repository, "HEAD", None)
    assert (first.subject, second.subject, second.parent) == ("1", "2", first.id)
    assert (
        first_parent_commits(repository, "HEAD~1..HEAD", None)
        == first_parent_commits(repository, "HEAD", 1)
        == [second]
    )


def test_a_replay_measures_both_ways_and_leaves_the_repository_alone(repository, tmp_path, capsys):
    (repository / "src/shop.py").write_text("Work in progress")
    before = {path: path.stat().st_mtime_ns for path in repository.rglob("*")}
    typed = [str(repository), "--last=1", f"--out={tmp_path / 'out'}", "--", "--benchmark-max-time=0.05"]
    assert main(typed) == 0
    printed = capsys.readouterr().out
    assert "| Commits that ran |  | 1 of 1 |" in printed and "timed on 1 of the commits" in printed
    assert {path: path.stat().st_mtime_ns for path in repository.rglob("*")} == before
    with pytest.raises(SystemExit, match="another --out"):
        main([*typed, "-k", "total"])
