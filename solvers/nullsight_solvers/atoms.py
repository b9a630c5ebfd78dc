"""A convolutional dictionary D: the image Σₖ dₖ ∗ zₖ from codes z, and its two adjoints.

Images are (channel, *spatial), and all channels share the atoms (atom, *size). Codes are (channel, *positions,
atom), with a position wherever an atom touches the image; atoms come last because that layout is the fast one.
"""

from functools import reduce

from torch import Tensor
from torch.nn import functional

from nullsight_solvers.grids import CONVOLUTIONS, fast_layout, last_axes, patches, rfft

_POOLS = (functional.avg_pool1d, functional.avg_pool2d, functional.avg_pool3d)


def synthesise(atoms: Tensor, codes: Tensor) -> Tensor:
    """One matrix product gives a plane for each tap, and the planes are shifted and added, an axis at a time.

    This is several times quicker than a transposed convolution with one output channel.
    """
    size, count = atoms.shape[1:], atoms.ndim - 1
    planes = (atoms.flatten(1).T @ codes.flatten(0, -2).T).view(*size, *codes.shape[:-1])
    for axis, side in enumerate(size):
        length = planes.shape[axis - count] - side + 1
        shifted = [plane.narrow(axis - count, side - 1 - tap, length) for tap, plane in enumerate(planes)]
        planes = reduce(Tensor.add_, shifted[1:], shifted[0])
    return planes


def analyse(atoms: Tensor, image: Tensor) -> Tensor:
    """The adjoint of `synthesise` in the codes."""
    padding = tuple(side - 1 for side in atoms.shape[1:])
    planes, filters = fast_layout(image[:, None]), fast_layout(atoms[:, None])
    return CONVOLUTIONS[atoms.ndim - 2](planes, filters, padding=padding).movedim(1, -1).contiguous()


def correlate(codes: Tensor, image: Tensor) -> Tensor:
    """The adjoint of `synthesise` in the atoms."""
    size = tuple(positions - side + 1 for positions, side in zip(codes.shape[1:-1], image.shape[1:], strict=True))
    padded = functional.pad(image, [side - 1 for side in reversed(size) for _ in range(2)])
    taps = patches(padded, size, (1,) * len(size)).movedim(last_axes(len(size)), tuple(range(len(size))))
    return (taps.reshape(-1, codes[..., 0].numel()) @ codes.flatten(0, -2)).T.reshape(-1, *size)


def local_mean(codes: Tensor) -> Tensor:
    """Each code averaged with its nearest neighbours in space."""
    window = tuple(3 if positions >= 3 else 1 for positions in codes.shape[1:-1])
    padding = tuple(side // 2 for side in window)
    return _POOLS[len(window) - 1](codes.movedim(-1, 1), window, 1, padding).movedim(1, -1).contiguous()


def unit_norm(atoms: Tensor) -> Tensor:
    return atoms / _per_atom(atoms.flatten(1).norm(dim=1), atoms)


def lipschitz(atoms: Tensor) -> Tensor:
    """‖D‖², from the atoms' spectra on a grid fine enough to find their peak."""
    return rfft(atoms, tuple(4 * side for side in atoms.shape[1:])).abs().square().sum(0).max()


def descent(atoms: Tensor, codes: Tensor, residual: Tensor) -> Tensor:
    """A direction for the atoms that lowers the residual, and to first order keeps their norm."""
    direction = correlate(codes, residual)
    direction -= _per_atom((direction * atoms).flatten(1).sum(1), atoms) * atoms
    # Rare atoms take longer steps, or they would never move.
    usage = codes.square().flatten(0, -2).sum(0)
    return direction / _per_atom(usage + 0.1 * usage.mean() + 1e-9, atoms)


def _per_atom(values: Tensor, atoms: Tensor) -> Tensor:
    return values.view(-1, *[1] * (atoms.ndim - 1))
