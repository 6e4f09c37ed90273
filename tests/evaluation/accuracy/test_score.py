import pytest

from evaluation.accuracy import plan, repository, rules, score, tables, trials, truth
from evaluation.accuracy.score import Share
from evaluation.kept import read_all


def trial(*rows, machine="quiet", **more):
    """Each row is the true ratio of times, or None for a twin, and then what the command said, or None for nothing."""
    edits = {
        f"test_{index}": {
            "module": f"edit_{index}",
            "kind": "sleep",
            "version": "after" if ratio else "twin",
            "aim": 0.1 if ratio == 1.1 else 0.5 if ratio else 0.0,
            "rounds": [(0.001, 0.001 * (ratio or 1) * noise) for noise in (1.01, 1, 1 / 1.01)],
        }
        for index, (ratio, _) in enumerate(rows)
    }
    given = [{"name": name, **row} for name, (_, row) in zip(edits, rows, strict=True) if row]
    planted = any(ratio for ratio, _ in rows)
    return {
        "machine": machine,
        "planted": planted,
        "edits": edits,
        "comparison": {"rows": given},
        "seconds": 30,
        **more,
    }


def said(verdict, low=None, high=None, notes=()):
    return {"verdict": verdict, "low": low, "high": high, "notes": notes}


def counted(*rows):
    return score.count(score.answers([trial(*rows)], rules.ours))


def test_each_answer_to_a_large_change_is_counted_where_it_belongs():
    scores = counted(
        (2.0, said("slower")),
        (0.5, said("faster")),
        (0.5, said("slower")),
        (1.3, said("same", notes=["A rarer cost could have been missed."])),
        (1.3, said("unsure", notes=["Too noisy."])),
        (1.3, said("unsure")),
        (1.3, None),
    )
    assert scores["reported"] == Share(2, 7)
    assert scores["wrong way"] == scores["same"] == Share(1, 7)
    assert scores["explained"] == Share(1, 5)


def test_the_measured_size_decides_what_is_large_in_either_direction():
    scores = counted(*((ratio, said("same")) for ratio in (1.24, 1.26, 0.81, 0.79)), (1.1, said("slower")))
    assert scores["same"] == Share(2, 2)
    assert scores["small"] == Share(1, 1)


def test_a_change_too_small_for_the_plain_loops_keeps_the_direction_that_it_was_made_for():
    assert counted((0.99, said("slower")))["wrong way"] == Share(0, 1)
    assert counted((0.99, said("faster")), (0.9, said("slower")))["wrong way"] == Share(2, 2)


def test_twins_count_by_row_and_false_alarms_by_no_change_comparison():
    alarm = trial((None, said("slower")), (None, said("faster")), (None, said("unsure")), (None, said("failed")))
    records = [alarm, trial((None, said("same"))), trial((2.0, said("slower")), (None, said("faster")))]
    scores = score.count(score.answers(records, rules.ours))
    assert scores["twins flagged"] == Share(3, 6)
    assert scores["twins unsure"] == scores["twins without a verdict"] == Share(1, 6)
    assert score.false_alarms(records, rules.ours) == Share(1, 2)


def test_a_row_that_only_another_edit_reaches_is_not_traced():
    def reached(file):
        return said("same") | {"reached": True, "causes": [{"file": file}]}

    scores = counted((2.0, reached("library/edit_0.py")), (2.0, reached("library/edit_0.py")), (None, said("same")))
    assert (scores["reached"], scores["twins reached"], scores["traced"]) == (Share(2, 2), Share(0, 1), Share(1, 3))


def test_intervals_are_read_as_changes_of_speed():
    """Twice the time is -50%, and the truth's own interval is about -51.2% to -48.7%."""
    scores = counted(
        (2.0, said("slower", -0.52, -0.48)),
        (2.0, said("slower", -0.49, -0.45)),
        (2.0, said("slower", -0.60, -0.52)),
        (None, said("same", -0.01, 0.01)),
        (None, said("same", 0.01, 0.02)),
    )
    assert (scores["covered"], scores["overlapping"]) == (Share(1, 3), Share(2, 3))
    assert scores["twins covered"] == Share(1, 2)


def test_one_stalled_loop_does_not_move_the_truth():
    found = truth.estimate([(1, 1.9), (1, 2), (1, 4 / 1.9), (1, 50), (9, 2)])
    assert (found.ratio, found.seconds) == pytest.approx((2, 1))
    assert 1.5 < found.low < 2 < found.high < 2.7


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ([1.02] * 100, ["same", "same", "slower"]),
        ([1.07] * 100, ["slower", "same", "slower"]),
        ([0.5] * 100, ["faster", "faster", "faster"]),
        ([1.0] * 99 + [101.0], ["slower", "same", "same"]),
    ],
)
def test_the_fixed_asv_and_benchstat_rules(head, expected):
    sides = [{"a": {"mean": sum(rounds) / 100, "rounds": rounds}} for rounds in ([1.0] * 100, head)]
    assert [rule({"plain": sides})["a"]["verdict"] for rule in rules.RIVALS.values()] == expected


def test_the_tables_show_whatever_has_been_recorded():
    plain = [{f"test_{index}": {"mean": mean, "rounds": [mean] * 9} for index in range(2)} for mean in (1, 2)]
    record = trial((2.0, said("slower")), (1.5, said("same")), machine="loaded", plain=plain, plain_seconds=20)
    lines = tables.report([record]).splitlines()
    assert "| Changes of 25% or more reported | 98% / 90% | – | 1 of 2 (50.0%) |" in lines
    assert "| Mean wall time against two plain runs, planted changes |  | – | 1.50× (30 s, 20 s) |" in lines
    assert "| Sleep | – / 1 of 2 | – / 1 of 2 | – / 0 of 2 | – / 0 of 2 | – / – | – / – |" in lines
    assert "| Fixed ±5% | loaded | – | – | – | 2 of 2 | 0 of 2 | 0 of 2 |" in lines
    assert "| `edit_1` | loaded | `same` | 1.50 (1.46 to 1.54) | – |  |" in lines


def test_a_stopped_run_repeats_only_the_measurement_that_it_was_in(tmp_path, monkeypatch):
    measured = []

    def measure(edit, rounds):
        measured.append((edit.kind, edit.version, edit.dose))
        if len(measured) == 5:
            raise KeyboardInterrupt
        return [(1, 1.5)] * rounds

    monkeypatch.setattr(truth, "measure", measure)
    monkeypatch.setattr(repository, "compare", lambda *_, **__: measured.append("compare") or {})
    first = plan.Trial("quiet", planted=False, number=0, plain=False, twins=15)
    with pytest.raises(KeyboardInterrupt):
        trials.run(first, 1, tmp_path)
    assert read_all(tmp_path) == []
    trials.run(first, 1, tmp_path)
    trials.run(first, 1, tmp_path)
    assert measured[4] == measured[5] and len(measured) == len(set(measured)) + 1
    assert len(read_all(tmp_path)) == 1
