from bench_core.measure.session import Suite
from bench_core.project.rules import Overrules, Rules
from bench_core.project.settings import Settings
from bench_core.workflows.suite import SuiteOptions, held_to

LAX = {"pytest-args": "-k other", "budget": 1, "timeout": 0.2, "fixed-allocator": False, "python": "new", "setup": "b"}


def held(base, fail_on=("slower",), **typed):
    suite = Suite(None, None, Settings.model_validate(LAX))
    return held_to(suite, Rules(Settings.model_validate(base), Overrules(fail_on=fail_on)), SuiteOptions(**typed))


def test_a_change_cannot_lower_its_scrutiny_even_where_the_base_has_no_settings():
    suite = held({})
    assert (suite.settings.budget, suite.settings.timeout, suite.settings.fixed_allocator) == (None, None, True)
    assert (suite.base_settings.pytest_args, suite.settings.pytest_args) == ((), ("-k", "other"))


def test_each_side_is_built_its_own_way_and_what_was_typed_beats_both():
    suite = held({"setup": "a", "python": "old", "budget": 60}, budget=5)
    assert [(each.setup, each.python) for each in (suite.base_settings, suite.settings)] == [("a", "old"), ("b", "new")]
    assert suite.settings.budget == 5


def test_the_change_that_sets_the_tool_up_keeps_its_settings():
    assert held({}, fail_on=()).settings == Settings.model_validate(LAX)
