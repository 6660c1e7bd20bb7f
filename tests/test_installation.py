"""Scripts with no main guard, on a cold cache, in an install that cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import ewa_pymc as ewa

SCRIPT = """
import ewa_pymc as ewa
X, y, _ = ewa.simulate(20, 30, 2, seed=0)
print(ewa.__file__, ewa.fit(X, y, 0.3, 0.1, 1.0, method="ep").coef.sum())
"""


def test_two_processes_share_a_cold_cache_in_a_read_only_install(tmp_path):
    package = tmp_path / "site" / "ewa_pymc"
    shutil.copytree(
        Path(ewa.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()  # unlike permissions, this also stops root
    (tmp_path / "site" / "script.py").write_text(SCRIPT)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    command = [sys.executable, tmp_path / "site" / "script.py"]
    runs = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in "ab"
    ]
    expected = ewa.fit(*ewa.simulate(20, 30, 2, seed=0)[:2], 0.3, 0.1, 1.0, method="ep").coef.sum()
    for run in runs:
        source, total = run.communicate()[0].rsplit(maxsplit=1)
        assert Path(source).parent == package
        np.testing.assert_allclose(float(total), expected)
    assert list((tmp_path / "home").rglob("*.nbi"))


def test_a_script_with_no_main_guard_can_use_every_core(tmp_path):
    (tmp_path / "script.py").write_text(
        SCRIPT
        + "assert ewa.fit(X, y, seed=0).diagnostics.ok\n"
        + "print(ewa.path(X, y, [0.2, 0.4], [0.1], method='ep', n_jobs=2).ok.all().item())\n"
    )
    run = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.split()[2:] == ["True"], run.stderr
