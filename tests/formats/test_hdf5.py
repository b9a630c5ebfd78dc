"""HDF5's conventions, and MATLAB."""

import struct

import h5py
import hdf5storage
import numpy as np
import pytest
from scipy import io, sparse

from nullsight_core.formats import read, write
from nullsight_core.schemas import InputError

STACK = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def keyed(path, key):
    return read(path.parent / f"{path.name}:{key}")


def test_several_arrays_need_a_key(path):
    with h5py.File(path, "w") as file:
        file.update({"run/frame": STACK, "exposure": 0.1, "title": "cells"})
    np.testing.assert_array_equal(read(path).array, STACK, strict=True)
    with h5py.File(path, "a") as file:
        file.update({"psf": np.eye(3), "alias": h5py.SoftLink("run")})
    for key in ("/run/frame", "run/frame", "/alias/frame"):
        np.testing.assert_array_equal(keyed(path, key).array, STACK)
    for name in ("a.h5", "a.h5:/gone", "a.h5:/run"):
        with pytest.raises(InputError, match=r"/run/frame \(3×4×5\), /psf \(3×3\)$"):
            read(path.parent / name)


@pytest.mark.parametrize(("stated", "axes"), [(None, "AYX"), ("theta:y:x", "AYX"), ("y:theta:x", "YAX")])
def test_data_exchange(path, stated, axes):
    with h5py.File(path, "w") as file:
        file.update({"exchange/data": STACK, "exchange/data_white": STACK + 1, "exchange/theta": [0, 60, 120]})
        file["exchange/data"].attrs.update({"units": "counts"} | ({"axes": stated} if stated else {}))
    loaded = read(path)
    np.testing.assert_array_equal(loaded.array, STACK)
    assert (loaded.axes, loaded.metadata.unit) == (axes, "counts")
    assert keyed(path, "/exchange/theta").array.tolist() == [0, 60, 120]


@pytest.mark.parametrize(("kspace", "axes"), [(STACK * 1j, "NYX"), (np.stack([STACK * 1j] * 2), "NCYX")])
def test_fastmri(path, kspace, axes):
    with h5py.File(path, "w") as file:
        file.update({"kspace": kspace, "reconstruction_rss": STACK, "ismrmrd_header": "<xml/>"})
    np.testing.assert_array_equal(read(path).array, kspace, strict=True)
    assert read(path).axes == axes


def test_nexus_signals_old_and_new(path):
    with h5py.File(path, "w") as file:
        file.update({"entry/one/counts": STACK, "entry/one/errors": STACK + 1})
        file["entry/one"].attrs["NX_class"] = np.bytes_("NXdata")
        file["entry/one/counts"].attrs["signal"] = 1
    np.testing.assert_array_equal(read(path).array, STACK)
    with h5py.File(path, "a") as file:
        file["entry/two/frames"] = h5py.SoftLink("/entry/one/errors")
        file["entry/two"].attrs.update({"NX_class": "NXdata", "signal": "frames", "axes": ["time", "y", "x"]})
    with pytest.raises(InputError, match="several arrays"):
        read(path)
    with h5py.File(path, "a") as file:
        file.attrs["default"], file["entry"].attrs["default"] = "entry", "two"
    np.testing.assert_array_equal(read(path).array, STACK + 1)
    assert read(path).axes == "TYX"


@pytest.mark.parametrize("key", ["link/data", "soft", "virtual", "stored"])
def test_other_files_are_never_opened(path, key):
    other, raw = path.with_name("other.h5"), path.with_name("other.raw")
    with h5py.File(other, "w") as file:
        file["data"] = STACK
    STACK.tofile(raw)
    layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
    layout[:] = h5py.VirtualSource(other, "data", STACK.shape)
    with h5py.File(path, "w") as file:
        file.update({"link": h5py.ExternalLink(other, "/"), "soft": h5py.SoftLink("/link/data")})
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("stored", STACK.shape, STACK.dtype, external=[(raw, 0, STACK.nbytes)])
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file[key], STACK)
    for name in ("a.h5", f"a.h5:{key}"):
        with pytest.raises(InputError, match="another file"):
            read(path.parent / name)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (100_000, 100_000), "compression": "gzip"}, "over the limit"),
        ({"shape": (4, 4), "maxshape": (None, None), "chunks": (20_000, 20_000)}, "over the limit"),
        ({"shape": (4, 4), "compression": 400, "allow_unknown_filter": True}, "plugin 400"),
    ],
)
def test_what_cannot_be_decoded_is_refused_from_the_header(path, options, cause):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", dtype="u1", **options)
    with pytest.raises(InputError, match=cause):
        read(path)


def test_a_loop_of_links_is_refused(path):
    with h5py.File(path, "w") as file:
        file["a"] = h5py.SoftLink("/a")
    with pytest.raises(InputError, match="loop"):
        keyed(path, "a")


def save_v5(path, variables):
    io.savemat(path, variables, do_compression=True)


def save_v73(path, variables):
    hdf5storage.savemat(str(path), variables, store_python_metadata=False)


@pytest.mark.parametrize("save", [save_v5, save_v73])
def test_matlab_keeps_its_axis_order_and_class(tmp_path, save):
    path = tmp_path / "a.mat"
    arrays = {"kspace": STACK + 2j * STACK[::-1], "mask": STACK[0] > 7, "counts": STACK.astype(np.int16)}
    save(path, arrays | {"title": "scan", "echo": 3.0})
    for name, array in arrays.items():
        np.testing.assert_array_equal(keyed(path, name).array, array, strict=True)
    with pytest.raises(InputError, match=r"\(3×4×5\), mask \(4×5\)$"):
        read(path)


def test_struct_fields_are_read_from_v73_only(tmp_path):
    save_v73(tmp_path / "a.mat", {"scan": {"frame": STACK}})
    np.testing.assert_array_equal(read(tmp_path / "a.mat:scan.frame").array, STACK)
    save_v5(tmp_path / "b.mat", {"scan": {"frame": STACK}})
    with pytest.raises(InputError, match="save the array as a variable"):
        read(tmp_path / "b.mat")


def test_a_sparse_matrix_is_filled_in_if_it_fits(tmp_path):
    save_v5(tmp_path / "a.mat", {"small": sparse.csc_array(STACK[0]), "huge": sparse.csc_array((100_000, 100_000))})
    np.testing.assert_array_equal(read(tmp_path / "a.mat:small").array, STACK[0])
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path / "a.mat:huge")


def test_a_huge_matlab_header_is_refused(tmp_path):
    path = tmp_path / "a.mat"
    io.savemat(path, {"a": STACK[0]})
    path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 4, 5), struct.pack("<2i", 100_000, 100_000)))
    with pytest.raises(InputError, match="100000×100000 samples"):
        read(path)


def test_a_damaged_type_code_does_not_crash_the_process(tmp_path):
    path = tmp_path / "a.mat"
    io.savemat(path, {"a": STACK[0]})
    path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 7, 80), struct.pack("<2i", 212, 80)))
    with pytest.raises(InputError, match=r"damaged.*unknown type 212"):
        read(path)


def test_results_open_in_the_libraries(path):
    write(path, STACK, "ZYX", "h5")
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["image"], STACK)
        assert [dimension.label for dimension in file["image"].dims] == list("ZYX")
    write(path, STACK * 1j, "ZYX", "mat")
    np.testing.assert_array_equal(io.loadmat(path)["image"], STACK * 1j, strict=True)
