"""The terminal, the comment, the API and the pages, held against each other over varied stores."""

import json
import random
import re
import shlex
import signal
from collections import Counter
from datetime import timedelta

import pytest

from bench_cli.main import main
from bench_core import Comparison, Environment, Side
from bench_core.records import Cause, Code
from tests import cli
from tests.bench_core.report.rendered import parse
from tests.explained import memory
from tests.github_server import REPOSITORY, github_server
from tests.pages import dashboard, fill_paired, table, text
from tests.stored import START, make_comparison, make_row, make_run, sha

NAMES, TESTBEDS = ("a", "b", "c"), ("cpu", "gpu")
CHANGES = {"slower": -0.4, "faster": 0.6, "same": 0.0, "unsure": 0.04}


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_DB", str(tmp_path / "store.db"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*args):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, args)))
        printed = capsys.readouterr()
        assert ended.value.code == 0, printed.err
        return printed.out

    return run


def pull_request(rng):
    """Three pushes, each measured up to three times, in any order after its first. Also what must speak for it."""
    records, expected = [], {}
    for push in range(3):
        commit = sha(f"push {push}")
        for testbed in rng.sample(TESTBEDS, rng.randint(1, 2)):
            own = []
            for attempt in range(rng.randint(1, 3)):
                time = START + timedelta(days=40 + push + (10 + 10 * rng.random() if attempt else 0))
                shared = {"pr": 7, "testbed": testbed, "time": time}
                if method := rng.choice(["paired", "files", None]):
                    verdicts = rng.choices(list(CHANGES), k=len(NAMES))
                    rows = [make_row(name, CHANGES[v], v) for name, v in zip(NAMES, verdicts, strict=True)]
                    record = make_comparison(**shared, method=method, rows=rows, head=Side(commit=commit))
                else:
                    verdicts = rng.choices(["slower", "same", "faster"], k=len(NAMES))
                    times = {name: 1 / (1 + CHANGES[v]) for name, v in zip(NAMES, verdicts, strict=True)}
                    known = rng.choice([commit, commit[:10]])
                    record = make_run(40 + push, times, **shared, commit=known, base=sha(9), ancestors=())
                records.append(record)
                own.append((method == "paired", method is not None, time, verdicts))
            expected[testbed] = commit, dict(zip(NAMES, max(own)[-1], strict=True))
    rng.shuffle(records)
    return records, expected


@pytest.mark.parametrize("seed", range(12))
def test_every_view_gives_a_pull_request_the_same_standing(bench, tmp_path, monkeypatch, seed):
    records, expected = pull_request(random.Random(seed))
    with dashboard(str(tmp_path / "store.db")) as (client, store), github_server() as github:
        store.add([make_run(n, dict.fromkeys(NAMES, 1.0), testbed=testbed) for n in range(10) for testbed in TESTBEDS])
        store.add(records)
        github.open_pull(7, sha("push 2"))
        for name, value in github.env().items():
            monkeypatch.setenv(name, value)
        served = client.get("/api/v1/pulls/7", params={"project": REPOSITORY}).json()
        listed = {line["testbed"]: line for line in table(client, "/pulls", "pulls")}
        assert [each["testbed"] for each in served] == sorted(expected) == list(listed)

        for each in served:
            testbed, comparison = each["testbed"], Comparison.model_validate(each["comparison"])
            commit, verdicts = expected[testbed]
            assert commit.startswith(comparison.head.commit)
            assert {row.name: row.verdict for row in comparison.rows} == verdicts

            report = "report", "--pr", 7, "--testbed", testbed
            (tmp_path / "c.json").write_text(bench(*report, "--format", "json"))
            assert json.loads((tmp_path / "c.json").read_text()) == each["comparison"]
            assert dict(re.findall(r"^([abc]) .* (\w+) *$", bench(*report), re.MULTILINE)) == verdicts

            bench("comment", "c.json")
            comment = parse(github.bodies(7)[-1])
            lines = [[cell.text() for cell in line.all("td")] for line in comment.all("table")[-1].all("tr")[1:]]
            assert {line[0]: line[-1] for line in lines} == verdicts

            rows = table(client, "/pulls/7", "rows", testbed=testbed)
            assert {row["name"]: row["verdict"] for row in rows} == verdicts
            counts = Counter(verdicts.values())
            assert {v: int(listed[testbed][v]) for v in CHANGES} == {v: counts[v] for v in CHANGES}
            pushes = [push["commit"][:10] for push in table(client, "/pulls/7", "pushes", testbed=testbed)]
            assert pushes == [known for n in (2, 1, 0) if (known := sha(f"push {n}")[:10]) in pushes]

            if lead := next((v for v in ("slower", "faster") if counts[v]), None):
                assert f": {counts[lead]} {lead}" in comment.all("h3")[0].text()
                page = text(client.get("/pulls/7", params={"testbed": testbed}))
                assert re.search(rf"{counts[lead]} benchmarks? got {lead}", page)


@pytest.mark.parametrize("seed", range(8))
def test_every_view_tells_the_same_reach_metrics_and_commands(bench, tmp_path, monkeypatch, seed):
    rng, rows, labels, worse = random.Random(seed), [], {}, set()
    for name in "abcdefgh":
        reached, verdict = rng.random() < 0.6, rng.choice(["same", *CHANGES])
        grew = reached and rng.random() < 0.3
        metrics = {"peak-memory": memory(8e6, 12e6, "worse") if grew else memory()} if reached else {}
        causes = [Cause(how="runs", name=f"fn_{name}")] * reached
        rows.append(make_row(name, CHANGES[verdict], verdict, reached=reached, metrics=metrics, causes=causes))
        labels[name] = "untouched" if verdict == "same" and not reached else verdict
        worse |= {name} if grew else set()
    flagged = worse | {name for name, label in labels.items() if label in ("slower", "faster")}
    record = make_comparison(pr=7, rows=rows, uncovered=[Code(function="idle", file="lib.py", line=3)])
    with dashboard(str(tmp_path / "store.db")) as (client, store), github_server() as github:
        store.add([record])
        github.open_pull(7, record.head.commit)
        for name, value in github.env().items():
            monkeypatch.setenv(name, value)
        (tmp_path / "c.json").write_text(record.model_dump_json())
        bench("comment", "c.json")
        terminal, comment = bench("report", "--pr", 7), parse(github.bodies(7)[0])
        page, listed = text(client.get("/pulls/7")), table(client, "/pulls/7", "rows")

        reached = {row.name for row in rows if row.reached}
        for view in (terminal, comment.text(), page):
            assert f"The change reaches {len(reached)} of 8 benchmarks." in view
            assert set(re.findall(r"Runs the changed fn_(\w)", view)) == reached
            assert re.search(r"No compared benchmark runs this changed function:?\s+idle \(lib.py:3\)", view)
            assert ("peak-memory" in view) == bool(worse)
        assert {row["name"] for row in listed if row["metrics"]} == worse
        assert {line[0] for line in comment.cells() if line[1] == "peak-memory"} == worse
        assert {row["name"] for row in table(client, "/pulls/7", "rows", verdict="worse")} == worse
        assert int(table(client, "/pulls", "pulls")[0]["worse"]) == len(worse)
        assert (f"peak-memory got worse in {len(worse)} benchmark" in terminal) == bool(worse)

        unfolded = {name: label for name, label in labels.items() if label != "untouched"}
        assert dict(re.findall(r"^([a-h]) .* (\w+) *$", terminal, re.MULTILINE)) == unfolded
        assert set(re.findall(r'class="name"[^>]* title="(\w)"', client.get("/pulls/7").text)) == set(unfolded)
        assert {line[0]: line[-1] for line in comment.all("details")[0].cells() if line[0] != "Name"} == labels
        assert {row["name"]: "untouched" if row["untouched"] == "true" else row["verdict"] for row in listed} == labels

        commands = [code.text() for code in comment.all("code") if code.text().startswith("bench compare")]
        assert {shlex.split(line)[-1] for line in commands} == flagged
        assert all(line in terminal for line in commands[:5])
        assert all(line in text(client.get("/pulls/7/row", params={"name": line[-1]})) for line in commands)


def history(rng):
    """Each series doubles once, amid gaps, partial reruns and dirty runs. NumPy is upgraded a run before a's step."""
    steps = {name: rng.randint(10, 20) for name in NAMES}
    runs, measured = [], {name: [] for name in NAMES}
    for number in range(30):
        machine = Environment(packages={"numpy": "2.0" if number < steps["a"] - 1 else "2.3"})
        times = {n: (2 if number >= steps[n] else 1) * rng.uniform(0.99, 1.01) for n in NAMES}
        times = {name: time for name, time in times.items() if name == "a" or rng.random() < 0.8}
        runs.append(make_run(number, times, environment=machine))
        for name in times:
            measured[name].append(number)
        later = {"environment": machine, "time": runs[-1].time + timedelta(hours=1)}
        if rng.random() < 0.3:
            runs.append(make_run(number, {"a": times["a"] * 1.001}, **later))
        elif rng.random() < 0.2:
            runs.append(make_run(number, dict.fromkeys(NAMES, 9.0), **later, dirty=True))
    return runs, {
        name: (sha(max(n for n in own if n < steps[name])), sha(min(n for n in own if n >= steps[name])))
        for name, own in measured.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_every_view_finds_the_same_shifts(bench, tmp_path, seed):
    runs, ranges = history(random.Random(seed))
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        store.add(runs)
        printed = {
            shift["name"]: (group["previous"]["commit"], group["run"]["commit"], shift["change"], group["differences"])
            for group in json.loads(bench("shifts", "--format", "json"))
            for shift in group["shifts"]
        }
        assert {name: found[:2] for name, found in printed.items()} == ranges
        assert printed["a"][3] == ["numpy 2.0 → 2.3"]
        listed = {line["name"]: line for line in table(client, "/shifts", "shifts")}
        tracks = {line["name"]: line for line in table(client, "/benchmarks", "tracks")}
        for name, (since, commit, change, differences) in printed.items():
            assert change == pytest.approx(-0.5, abs=0.02)
            (own,) = table(client, "/benchmark", "jumps", name=name)
            for line in (listed[name], own):
                shown = line["since"], line["commit"], float(line["change"]), line["differences"]
                assert shown == (since, commit, change, ", ".join(differences))
            assert float(tracks[name]["shift"]) == change
            (series,) = json.loads(bench("history", name, "--format", "json"))
            assert [(p["commit"], p["shift"]) for p in series["points"] if p["shift"]] == [(commit, change)]


def test_every_view_gives_the_same_levels_from_lock_step(bench, tmp_path):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        fill_paired(store)
        printed = {
            shift["name"]: (group["run"]["commit"], shift["before"], shift["after"], shift["paired"], shift["drift"])
            for group in json.loads(bench("shifts", "--format", "json"))
            for shift in group["shifts"]
        }
        assert {name: (found[0], *found[3:]) for name, found in printed.items()} == {
            "step": (sha(12), True, False),
            "creep": (sha(22), True, True),
        }
        tracks = {line["name"]: line for line in table(client, "/benchmarks", "benchmarks")}
        for name, found in printed.items():
            for (line,) in (
                table(client, "/shifts", "shifts", q=name),
                table(client, "/benchmark", "jumps", name=name),
            ):
                flags = (line[column] == "true" for column in ("paired", "drift"))
                assert (line["commit"], float(line["before"]), float(line["after"]), *flags) == found
            (series,) = json.loads(bench("history", name, "--format", "json"))
            drawn = [float(point["level"]) for point in table(client, "/benchmark", "points", name=name)][::-1]
            assert drawn == [point["level"] for point in series["points"]]
            assert float(tracks[name]["latest"]) == pytest.approx(drawn[-1])


def test_both_views_say_when_an_earlier_push_was_measured_last(tmp_path):
    pushes = [Side(commit=sha(name)) for name in "ABA"]
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        store.add([make_comparison(pr=7, head=head, time=START + timedelta(n)) for n, head in enumerate(pushes)])
        said = cli.bench("report", "--pr", 7, "--db", "store.db", cwd=tmp_path).stderr
        for view in (said, text(client.get("/pulls/7"))):
            assert f"earlier push, {sha('A')[:8]}, was measured after this one" in view
