from evaluation import fast_paths
from evaluation.fast_workloads import WORKLOADS, Workload
from rlcore import _fast


def test_every_path_has_a_workload():
    assert {workload.path for workload in WORKLOADS} == set(_fast.PATHS)


def test_a_workload_is_built_and_run_with_only_its_own_path_switched():
    path, other, *_ = _fast.PATHS
    seen = {}

    def build(_):
        when_built = _fast.enabled(path)
        return lambda: (when_built, _fast.enabled(path), _fast.enabled(other))

    for used_up in (False, True):
        fast_paths.measure_workload(Workload(path, "work", build, seen.update, used_up), rounds=0)
        assert seen == {"on": (True, True, True), "off": (False, False, True)}
        seen.clear()


def test_a_path_earns_its_place_if_it_gains_a_tenth_in_any_workload():
    times = [("a", 1.05), ("a", 1.5), ("b", 1.09)]
    table, idle = fast_paths.report([(Workload(path, "work", None), {"on": [1], "off": [off]}) for path, off in times])
    assert table.splitlines()[3] == "| `a` | work | 1 s ±0% | 1.5 s ±0% | 50% |"
    assert idle == ["b"]
