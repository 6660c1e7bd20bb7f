"""A write that fails leaves the earlier files as they were, and nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest

from ewa_pymc.runtime.atomic import atomic_paths

# A limit on file size makes a write fail partway, as a full disk does.
SAVE_WITHOUT_ROOM = """
import resource, sys
import ewa_pymc as ewa
fit = ewa.load(sys.argv[1])
for room in (0, 100, 5_000, 30_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        fit.save(sys.argv[2])
    except OSError as error:
        print(error.filename)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no limit on file size")
def test_a_full_disk_is_an_oserror(tmp_path):
    (path := tmp_path / "fit.nc").write_text("earlier")
    command = [sys.executable, "-c", SAVE_WITHOUT_ROOM, Path(__file__).parent / "fixtures/fit.nc"]
    done = subprocess.run([*command, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [str(path)] * 4
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def write_new(paths):
    with atomic_paths(paths) as temporaries:
        for temporary in temporaries:
            temporary.write_text("new")


def refuse_renames(monkeypatch, refused):
    rename = Path.replace

    def replace(source, target):
        if refused(source, target):
            raise PermissionError(13, "Permission denied", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", replace)


def test_new_files_are_taken_back_when_a_later_one_fails(tmp_path, monkeypatch):
    (tmp_path / "b").write_text("earlier")
    refuse_renames(monkeypatch, lambda _, target: target.name == "c")
    with pytest.raises(PermissionError):
        write_new([tmp_path / name for name in "abc"])
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"b": "earlier"}


def test_an_earlier_file_that_cannot_be_put_back_is_not_deleted(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("earlier")
    refuse_renames(monkeypatch, lambda _, target: target.parent == tmp_path)
    with pytest.raises(PermissionError) as error:
        write_new([tmp_path / "a", tmp_path / "b"])
    assert Path(error.value.filename).read_text() == "earlier"
