"""The saved format: one netCDF file of arrays and JSON, with ArviZ's groups at its top level."""

import io
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from ewa_pymc.results.deferred import Deferred
from ewa_pymc.results.predictor import Predictor
from ewa_pymc.results.records import flatten, to_plain
from ewa_pymc.runtime.atomic import atomic_path

FORMAT_VERSION = 2
_VERSION, _KIND = "ewa_format_version", "ewa_kind"  # attributes of the root
# ArviZ's groups that hold the data, or values from which it could be worked out.
_BY_ROW = ("/observed_data", "/constant_data", "/log_likelihood", "/posterior_predictive")
_FIELDS = "fields"  # the group's attribute for whatever is not an array
_AS_JSON = "ewa_json"  # a group's attributes that netCDF has no type for


def _to_json(value: Any) -> str:
    return json.dumps(value, default=to_plain)


def _storable(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Samplers and users leave None, booleans and dictionaries among the attributes."""
    native = {
        name: value
        for name, value in attrs.items()
        if isinstance(value, str) or (np.isscalar(value) and np.asarray(value).dtype.kind in "if")
    }
    others = {name: value for name, value in attrs.items() if name not in native}
    return native | ({_AS_JSON: _to_json(others)} if others else {})


def _write(groups: Mapping[str, xr.Dataset], path: str | PathLike[str], kind: str) -> None:
    tree = xr.DataTree.from_dict({name: group.drop_encoding() for name, group in groups.items()})
    checksums = {}
    for node in tree.subtree:
        node.attrs = _storable(node.attrs)
        checksums[node.path] = {
            name: {"fletcher32": True}
            for name, values in node.data_vars.items()
            if values.dtype.kind == "f" and values.ndim and values.size
        }
    tree.attrs |= {_VERSION: FORMAT_VERSION, _KIND: kind}
    # On another thread, since a Ctrl-C that lands in one of h5py's finalisers is lost.
    with atomic_path(path) as temporary, ThreadPoolExecutor(1) as writer:
        # Built in memory, since HDF5 can crash the process when a write to disk fails. That takes
        # one more copy of the draws, which `require_memory` allows for.
        image = io.BytesIO()
        writer.submit(tree.to_netcdf, image, engine="h5netcdf", encoding=checksums).result()
        temporary.write_bytes(image.getvalue())


def save_dataset(dataset: xr.Dataset, path: str | PathLike[str], kind: str) -> None:
    """Write `dataset` as the file's root, so that ``xarray.open_dataset`` reads it."""
    _write({"/": xr.Dataset(dataset.data_vars, dataset.coords, dataset.attrs)}, path, kind)


def _dimensions(name: str, shape: tuple[int, ...], features: int) -> list[str]:
    return ["feature"] if shape == (features,) else [f"{name}_dim_{k}" for k in range(len(shape))]


def save_record(
    record: Any, path: str | PathLike[str], kind: str, *, include_data: bool = False
) -> None:
    """Write every field of a result: any `idata`'s groups as they are, and the rest in one more."""
    if isinstance(record, Predictor) and not include_data:
        record = replace(record, rows=Deferred(None))
    values, features = flatten(record), list(record.features)
    idata = values.pop("idata", None)
    groups = {} if idata is None else idata.to_dict()
    groups = {name: group for name, group in groups.items() if include_data or name not in _BY_ROW}
    arrays = {
        name: (_dimensions(name, value.shape, len(features)), value)
        for name, value in values.items()
        if isinstance(value, np.ndarray)
    }
    others = {name: value for name, value in values.items() if name not in arrays}
    groups[f"/ewa_{kind}"] = xr.Dataset(arrays, {"feature": features}, {_FIELDS: _to_json(others)})
    _write(groups, path, kind)


@contextmanager
def blaming_file(path: str | PathLike[str]) -> Iterator[None]:
    """Turn the many errors that a damaged file causes into one that names it."""
    try:
        yield
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged or incomplete, and cannot be read: {error}") from error


def read_tree(path: str | PathLike[str]) -> tuple[str, int, xr.DataTree]:
    """A saved file's kind, format version and contents. The file is closed afterwards."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    # The header first: a foreign file may be huge, and a newer one may be laid out differently.
    version = kind = None
    with blaming_file(path):
        if h5py.is_hdf5(file):
            with h5py.File(file) as root:
                if _VERSION in root.attrs:
                    version, kind = int(np.ravel(root.attrs[_VERSION])[0]), root.attrs[_KIND]
    if version is None:
        raise ValueError(f"{path} is not a result saved by ewa-pymc.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the {FORMAT_VERSION} that "
            "this ewa-pymc reads. Upgrade ewa-pymc."
        )
    with blaming_file(path):
        tree = xr.load_datatree(file, engine="h5netcdf")
        del tree.attrs[_VERSION], tree.attrs[_KIND]
        for node in tree.subtree:
            node.attrs.update(json.loads(node.attrs.pop(_AS_JSON, "{}")))
    return str(kind), version, tree


def saved_values(tree: xr.DataTree, kind: str) -> dict[str, Any]:
    """The values that `save_record` wrote, by name."""
    group, idata = tree[f"ewa_{kind}"], tree.drop_nodes(f"ewa_{kind}")
    values = json.loads(group.attrs[_FIELDS])
    values |= {name: array.to_numpy() for name, array in group.data_vars.items()}
    return values | {"idata": idata if idata.children else None}
