import os
import subprocess
import sys
import tempfile

from bench_core.measure.workspace import Workspace

LISTEN = "import multiprocessing.connection as c; c.Listener().close()"


def test_sockets_fit_under_a_copy_s_temporary_folder_however_long_the_system_s_is(tmp_path, monkeypatch):
    long = tmp_path / ("x" * 70)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    with Workspace() as workspace:
        folder = workspace.folder / "base0" / "tmp"
        folder.mkdir(parents=True)
        short = workspace.short(folder)
        assert short.samefile(folder)
        subprocess.run([sys.executable, "-S", "-c", LISTEN], env={"TMPDIR": str(short)}, check=True)
    assert not os.path.lexists(short.parents[1])
    assert not any(long.iterdir())
