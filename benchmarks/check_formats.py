"""Compare nullsight's reading of each file in a folder with that of its format's own library.

python -m benchmarks.check_formats FOLDER

A container that is refused as ambiguous has each of the arrays that the refusal names compared instead.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import click
import numpy as np

from nullsight_core import formats
from nullsight_core.formats.base import describe
from nullsight_core.schemas import Array, InputError

Reference = tuple[Array, str | None]
"""The values, and the axes if the library names them."""


def _tiff(path: Path, key: str | None) -> Reference:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[int(key or 0)]
        array, axes = series.asarray(), series.axes
    if axes.endswith("S") and array.shape[-1] == 4:
        array = array[..., :3]
    return array, None if set(axes) & set("QI") else axes.replace("S", "C")


def _picture(path: Path, key: str | None) -> Reference:
    import imagecodecs
    from PIL import Image

    with Image.open(path) as picture:
        array = np.asarray(picture.convert("RGB" if picture.mode in ("P", "RGBA", "RGB", "CMYK") else "L"))
    if path.suffix == ".png" and (deep := imagecodecs.imread(path)).dtype == np.uint16:  # Pillow keeps 8 bits
        deep = np.atleast_3d(deep)
        array = deep[..., :3] if deep.shape[2] > 2 else deep[..., 0]
    return array, "YXC"[: array.ndim]


def _hdf5(path: Path, key: str | None) -> Reference:
    import h5py

    with h5py.File(path) as file:
        standard = (name for name in ("/exchange/data", "/kspace", "/entry/data/data", "/image") if name in file)
        return file[key or next(standard)][()], None


def _matlab(path: Path, key: str | None) -> Reference:
    import h5py
    from scipy import io, sparse

    if h5py.is_hdf5(path):
        import mat73

        value = mat73.loadmat(path, verbose=False)
    else:
        value = {name: array for name, array in io.loadmat(path).items() if not name.startswith("__")}
    for part in key.split(".") if key else [next(iter(value))]:
        value = value[part]
    return value.toarray() if sparse.issparse(value) else value, None


def _fits(path: Path, key: str | None) -> Reference:
    from astropy.io import fits

    name, _, version = (key or "").partition(",")
    extension = () if not key else (int(key),) if key.isdigit() else (name, int(version or 1))
    return fits.getdata(path, *extension), None


def _mrc(path: Path, key: str | None) -> Reference:
    import mrcfile

    with mrcfile.open(path, permissive=True) as file:
        return file.data.copy(), "NYX" if file.is_image_stack() else None


def _nifti(path: Path, key: str | None) -> Reference:
    import nibabel

    array = nibabel.load(path).get_fdata()
    return array, "XYZT"[: array.ndim]


def _dicom(path: Path, key: str | None) -> Reference:
    import pydicom

    dataset = pydicom.dcmread(path)
    return pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset), None


def _cfl(path: Path, key: str | None) -> Reference:
    """BART's own reader is not packaged. This is its format: sizes on the second line, then column-major values."""
    sizes = [int(size) for size in path.with_suffix(".hdr").read_text().splitlines()[1].split()]
    while sizes[-1] == 1:
        sizes.pop()
    return np.fromfile(path.with_suffix(".cfl"), np.complex64).reshape(sizes, order="F"), None


def _czi(path: Path, key: str | None) -> Reference:
    import czifile

    with czifile.CziFile(path) as file:
        axes = "".join(code for code, size in zip(file.axes, file.shape, strict=True) if size > 1)
        return file.asarray(max_workers=1).squeeze(), axes.replace("0", "C")


def _nd2(path: Path, key: str | None) -> Reference:
    import nd2

    with nd2.ND2File(path) as file:
        return file.asarray(), "".join(file.sizes).replace("P", "N").replace("S", "C")


def _numpy(path: Path, key: str | None) -> Reference:
    loaded = np.load(path)
    return loaded if path.suffix == ".npy" else loaded[key or loaded.files[0]], None


# The file must agree with one of the libraries given for its extension.
_REFERENCES = {
    r"\.tiff?": (_tiff, _picture),  # Pillow looks up a palette's colours
    r"\.(png|jpe?g)": (_picture,),
    r"\.(h5|hdf5?|nxs)": (_hdf5,),
    r"\.mat": (_matlab,),
    r"\.fits(\.gz|\.fz)?": (_fits,),
    r"\.(mrcs?|map)(\.gz)?": (_mrc,),
    r"\.nii(\.gz)?": (_nifti,),
    r"\.dcm": (_dicom,),
    r"\.(cfl|hdr)": (_cfl,),
    r"\.czi": (_czi,),
    r"\.nd2": (_nd2,),
    r"\.np[yz]": (_numpy,),
}


def _agrees(path: Path, key: str | None, loaded: formats.Loaded) -> bool:
    readers = next((each for pattern, each in _REFERENCES.items() if re.search(f"{pattern}$", path.name.lower())), ())
    for array, axes in (reader(path, key) for reader in readers):
        # mat73 drops the axes of length one that MATLAB has.
        ours = loaded.array.squeeze() if path.suffix == ".mat" and np.ndim(array) < 2 else loaded.array
        if np.array_equal(ours, array, equal_nan=True) and axes in (None, loaded.axes):
            return True
    return False


def check(path: Path) -> tuple[str, str]:
    """The verdict on one file, and its details."""
    try:
        loaded = formats.read(path, path.name)
    except InputError as error:
        cause = str(error).removeprefix(f"{path.name}: ")
        if not cause.startswith("holds several arrays"):
            return "FAILED", cause
        keys = re.findall(r"(?:from|\),) (.+?) \(", cause)
        agree = all(_agrees(path, key, formats.read(path, f"{path.name}:{key}")) for key in keys)
        return "ambiguous" if agree else "DIFFERS", cause
    steps = ", ".join(f"{each.step:.4g} {each.unit}" for each in loaded.metadata.spacing if each)
    notes = [steps, loaded.metadata.unit, loaded.metadata.affine and "affine", loaded.metadata.cards and "cards"]
    details = [describe(loaded.array.shape), str(loaded.array.dtype), loaded.axes or "axes unknown", *notes]
    return "read" if _agrees(path, None, loaded) else "DIFFERS", "; ".join(filter(None, details))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    verdicts: Counter[str] = Counter()
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        verdict, details = check(path)
        verdicts[verdict] += 1
        click.echo(f"{verdict:10}{path.name:48}{details}")
    click.echo(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    sys.exit(bool(verdicts.keys() - {"read", "ambiguous"}))


if __name__ == "__main__":
    main()
