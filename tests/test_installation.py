"""The kernels' disk cache in fresh, edited and read-only installs, and scripts with no guard."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import ewa_pymc as ewa

SCRIPT = """
import ewa_pymc as ewa
X, y, _ = ewa.simulate(20, 30, 2, seed=0)
print(ewa.__file__, ewa.fit(X, y, 0.3, 0.1, 1.0, method="ep").coef.sum())
"""


MOMENTS = """
import numpy as np
from ewa_pymc.inference.distribution.moments import moments
print(moments(np.ones(1), np.ones(1), np.zeros(1))[2][0])
"""


def install(tmp_path, read_only=False):
    """A copy of the package with a cold cache, and the environment to run it in."""
    package = tmp_path / "site" / "ewa_pymc"
    shutil.copytree(
        Path(ewa.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in list(package.rglob("__init__.py")) if read_only else ():
        (module.parent / "__pycache__").touch()  # unlike permissions, this also stops root
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    return package, environment | {"PYTHONPATH": str(package.parent)}


def positive_share(package, environment):
    """P(x > 0) under N(1, 1), and how often the run said that it was compiling."""
    command = [sys.executable, "-W", "error", "-c", MOMENTS]
    run = subprocess.run(
        command, env=environment, cwd=package.parent, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return float(run.stdout), run.stderr.count("compiling")


def test_kernels_are_compiled_again_just_when_their_source_changes(tmp_path):
    package, environment = install(tmp_path)
    folder = package / "inference" / "distribution"
    (package / "constants.py").write_text("ROOT = 2.5066282746310002\n")
    tail = folder / "normal_tail.py"
    tail.write_text(tail.read_text() + "from ewa_pymc.constants import ROOT as SQRT_2PI\n")
    assert positive_share(package, environment) == (pytest.approx(norm.cdf(1)), 1)
    cached = len(list(package.rglob("*.nb[ci]")))

    (package / "api" / "__init__.py").write_text("EDITED = True\n")
    assert positive_share(package, environment) == (pytest.approx(norm.cdf(1)), 0)

    (package / "constants.py").write_text("ROOT = 3.0\n")  # two imports away from the kernel
    share, said = positive_share(package, environment)
    assert (abs(share - norm.cdf(1)) > 1e-3, said) == (True, 1)
    assert len(list(package.rglob("*.nb[ci]"))) == cached > 0


def test_kernels_run_with_no_writable_folder(tmp_path):
    package, environment = install(tmp_path, read_only=True)
    (tmp_path / "home").touch()
    assert positive_share(package, environment) == (pytest.approx(norm.cdf(1)), 1)


def test_two_processes_share_a_cold_cache_in_a_read_only_install(tmp_path):
    package, environment = install(tmp_path, read_only=True)
    (tmp_path / "site" / "script.py").write_text(SCRIPT)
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


@pytest.mark.parametrize("module", [ewa, ewa.plots], ids=["ewa", "plots"])
def test_every_public_function_shows_its_signature_and_return_type(module):
    """As a notebook's help asks for it, which evaluates the annotations."""
    functions = [getattr(module, name) for name in module.__all__]
    for kind in filter(inspect.isclass, functions.copy()):
        functions += [value for name, value in inspect.getmembers(kind) if name[0] != "_"]
    ours = [f for f in filter(inspect.isfunction, functions) if f.__module__.startswith("ewa_pymc")]
    assert len(ours) > 10
    for function in ours:
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty
