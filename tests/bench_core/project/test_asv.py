import pytest

from bench_core.errors import BenchError
from bench_core.project.asv import AsvConfig, read_asv_config
from bench_core.project.policy import matches

CONFIG = """{ // Größe
"benchmark_dir": "a//b", "default_benchmark_timeout": 5, "launch_method": "spawn", /* old and new: */
"matrix": {"six": ["1.9", "2"], "gone": [null], "req": {"pip+any": [], "wheel": [""]}, "env": {"A": ["1"]}},
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_configuration_is_read_with_its_comments(tmp_path, encoding):
    (tmp_path / "c").write_text(CONFIG, encoding=encoding, newline="\r\n")
    assert read_asv_config(tmp_path / "c") == AsvConfig("a//b", 5, True, ("six==1.9", "any"), {"A": "1"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not valid JSON"), ("[]", "an object"), ('{"benchmark_dir": 3}', "benchmark_dir"), ("[" * 9999, "not valid")],
    ids=range(4),
)
def test_a_bad_configuration_is_named(tmp_path, text, cause):
    (tmp_path / "c").write_text(text)
    with pytest.raises(BenchError, match=cause):
        read_asv_config(tmp_path / "c")


def test_a_pattern_may_leave_out_the_module_and_the_parameters():
    patterns = ["time_it", "time_it(1.5, [2])", "io.Read.time_it", "io.*", "Read", "time_it(2*"]
    assert [matches("io.Read.time_it(1.5, [2])", [each]) for each in patterns] == [True] * 4 + [False] * 2
