"""Pickling, and two worker processes on loopback."""

import os
import pickle
import subprocess
import sys

import dask.array as da
import fused_example as fx
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_every_ufunc_pickles_by_name():
    ufuncs = [value for value in vars(fx).values() if isinstance(value, np.ufunc)]
    assert fx.add in ufuncs
    assert fx.decay_by_half in ufuncs
    for ufunc in ufuncs:
        assert pickle.loads(pickle.dumps(ufunc)) is ufunc


def test_a_pickle_names_no_module_that_merely_imported_it(monkeypatch):
    # Pickle's search would reach this module before the extension.
    monkeypatch.setattr(os, "length", fx.length, raising=False)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(3.0, 4.0))"
    assert subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(fx.length)) == b"5.0\n"


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_each_worker_process_gives_the_local_bits(client, rng):
    assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
    gate, up = rng.normal(size=(2, 5000)).astype("f")
    for worker in client.nthreads():
        assert_same_bits(client.submit(fx.swiglu, gate, up, workers=worker, pure=False).result(), fx.swiglu(gate, up))


@pytest.mark.parametrize("dtype", "fd")
def test_dask_arrays(client, rng, dtype):
    column, row = rng.uniform(-90, 90, (301, 1)).astype(dtype), rng.uniform(-90, 90, 203).astype(dtype)
    lazy = fx.haversine(da.from_array(column, chunks=97), 10.0, da.from_array(row, chunks=67), row)
    assert isinstance(lazy, da.Array)
    assert_same_bits(client.compute(lazy).result(), fx.haversine(column, 10.0, row, row))


def test_dask_arrays_with_core_dimensions(client, rng):
    x, weight = rng.normal(size=(50, 300)).astype("f"), rng.normal(size=300).astype("f")
    lazy = da.apply_gufunc(
        fx.rms_norm, fx.rms_norm.signature, da.from_array(x, chunks=(7, -1)), weight, np.float32(1e-5)
    )
    assert_same_bits(client.compute(lazy).result(), fx.rms_norm(x, weight, 1e-5))


def test_a_workers_failure_reaches_the_client(client):
    with pytest.raises(ZeroDivisionError, match="kernel `remainder`"):
        client.compute(da.map_blocks(fx.remainder, 7, da.arange(-50, 50, chunks=10), dtype=int)).result()


def test_xarray_elementwise(client, rng):
    latitude = xr.DataArray(rng.uniform(-90, 90, 100), dims="y").chunk(33)
    longitude = xr.DataArray(rng.uniform(-180, 180, 70), dims="x").chunk(29)
    lazy = xr.apply_ufunc(fx.haversine, latitude, longitude, 48.9, 2.4, dask="parallelized")
    assert lazy.dims == ("y", "x")
    expected = fx.haversine(latitude.values[:, None], longitude.values, 48.9, 2.4)
    assert_same_bits(client.compute(lazy).result().values, expected)


def test_xarray_core_dimensions(client, rng):
    values = rng.normal(size=(365, 40))
    values[rng.random(values.shape) < 0.1] = np.nan
    series = xr.DataArray(values, dims=("day", "place")).chunk(place=9)
    lazy = xr.apply_ufunc(
        fx.moving_mean, series, 7, input_core_dims=[["day"], []], output_core_dims=[["day"]], dask="parallelized"
    )
    assert lazy.chunks is not None
    assert_same_bits(client.compute(lazy).result().values, fx.moving_mean(values.T, 7))
