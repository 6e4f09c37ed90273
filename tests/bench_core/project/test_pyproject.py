import pytest

from bench_core.errors import BenchError
from bench_core.project.pyproject import read_pyproject, table


def test_a_folder_without_the_file_has_an_empty_document(tmp_path):
    assert read_pyproject(tmp_path) == {}


def test_a_table_is_found_in_utf_16_and_anything_else_counts_as_empty(tmp_path):
    (tmp_path / "pyproject.toml").write_text('tool = 1\n[project]\nname = "größe"', encoding="utf-16")
    document = read_pyproject(tmp_path)
    assert (table(document, "project"), table(document, "tool", "bench")) == ({"name": "größe"}, {})


@pytest.mark.parametrize(("content", "cause"), [(b"[oops", "TOML"), (b"\n# \xe9", "UTF-8: line 2")])
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "pyproject.toml").write_bytes(content)
    with pytest.raises(BenchError, match=f"pyproject.toml is not valid {cause}"):
        read_pyproject(tmp_path)
