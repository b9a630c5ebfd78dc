"""Figures 5, 8 and G: what convolutional atoms and denoisers learn."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from benchmarks.papers import plots, plugged
from benchmarks.papers.convolutional import CLEAN, alternate, falling, learn, random_atoms
from benchmarks.papers.damage import DAMAGES, inpainting
from benchmarks.papers.spectra import atom_power, discrepancy
from benchmarks.papers.study import Row, Study, middle, shrunk
from nullsight_core.schemas import Array

_DIGITS, _DIGIT_SIDE, _DIGIT_NOISE = 10, 8, 0.1
# The part of an MNIST picture that holds its digit, and the pixels of the page for each digit on it.
_INKED_SIDE, _PIXELS_PER_DIGIT = 20, 150
_DIGIT_WEIGHTS = (1.0, 0.3)
_LEVELS = {"inpainting": 0.5, "deblurring": 0.3}
# In cycles per pixel: the edge of that blur's range.
_RANGE = 0.236


def figure_5(study: Study) -> plots.Page:
    rows = study.sweep("digits", find_digits)
    curves = plots.curves(rows, "side", "score", "kept") | {"random atoms": plots.curve(rows, "side", "chance")}
    best = max(rows, key=lambda row: row["score"])
    panels = [
        plots.lines("", "side of the picture", "recovery score", curves),
        plots.mosaic(f"Atoms at side {best['side']}, {best['kept']} kept", np.array(best["dictionary"]), 6),
    ]
    return plots.Page("Digits as convolutional atoms", rows, [panels])


def figure_8(study: Study) -> plots.Page:
    passes, rows = study.sweep("denoiser", plugged.added_frequencies), study.sweep("discrepancy", mix_frequencies)
    spectra = {name: (passes[0]["frequency"], passes[0][name]) for name in ("clean", "blurred")}
    spectra |= {row["method"]: (row["frequency"], row["denoised"]) for row in passes}
    mixes = {name: plots.curve(rows, "atoms", name) for name in ("plain", "weighted", "random atoms")}
    panels = [
        plots.lines("Ten passes of a denoiser over blurred pictures", "cycles per pixel", "power (dB)", spectra),
        plots.lines("Atoms of a clean picture", "atoms", "discrepancy of frequencies", mixes),
    ]
    return plots.Page("What clean pictures teach of frequencies", passes + rows, [panels], (5, 3.6))


def figure_g(study: Study) -> plots.Page:
    rows = study.sweep("atoms", through_damage, task=list(_LEVELS))
    panels = [plots.mosaic(f"{row['task']}: {row['used']} in use", np.array(row["dictionary"])) for row in rows]
    return plots.Page("Atoms learned from one damaged picture, most used first", rows, [panels], (5, 1.8))


def find_digits(study: Study, side: int, kept: float, atoms: int, codings: int, seed: int) -> Row:
    """The best score along the path of λ, as the truth picks it."""
    digits = shrunk(middle(_one_of_each(study), _INKED_SIDE), _DIGIT_SIDE)
    damage, first = inpainting(side, kept, _DIGIT_NOISE), random_atoms(atoms, _DIGIT_SIDE + 2, seed)
    y = damage.measure(_page(digits, side, np.random.default_rng(seed)), seed)
    path = alternate(study, y, damage.spec, first, falling(*_DIGIT_WEIGHTS, codings), is_centred=False)
    best = max((coding.atoms for coding in path), key=lambda found: digit_score(found, digits))
    return {"score": digit_score(best, digits), "chance": digit_score(first, digits), "dictionary": best.tolist()}


def digit_score(atoms: Array, digits: Array) -> float:
    """The mean over the digits of the best correlation with any atom, at any shift."""
    atoms, digits = (each / np.linalg.norm(each, axis=(1, 2), keepdims=True) for each in (atoms, digits))
    return float(np.mean([np.abs(signal.correlate(atoms, digit[None])).max() for digit in digits]))


def mix_frequencies(study: Study, side: int, atoms: int, atom_side: int, weight: float, codings: int, seed: int) -> Row:
    """The discrepancy's means; and the share and the usage of atoms that are mostly a constant."""
    first = random_atoms(atoms, atom_side, seed)
    coding = learn(study, study.flowers(side), CLEAN, first, [weight] * codings)
    mixes, is_flat = discrepancy(coding.atoms), atom_power(coding.atoms)[1][:, 0] > 0.5
    return {
        "plain": float(mixes.mean()),
        "weighted": float(np.average(mixes, weights=coding.usage)),
        "random atoms": float(discrepancy(first).mean()),
        "flat_atoms": float(is_flat.mean()),
        "flat_usage": float(np.average(is_flat, weights=coding.usage)),
    }


def through_damage(study: Study, task: str, side: int, atoms: int, atom_side: int, weight: float, codings: int) -> Row:
    """The atoms, and the share of their power that lies past the blur's range."""
    damage = DAMAGES[task](side, _LEVELS[task], 0.0)
    y, first = damage.measure(study.flowers(side)), random_atoms(atoms, atom_side)
    coding = learn(study, y, damage.spec, first, [weight] * codings)
    radius, power = atom_power(coding.atoms)
    fine = power[:, radius > _RANGE * atom_side].sum(1)
    shares = {"fine_share": float(fine.mean()), "weighted_fine_share": float(np.average(fine, weights=coding.usage))}
    return shares | {
        "used": int((coding.usage > 0).sum()),
        "dictionary": coding.atoms[np.argsort(-coding.usage)].tolist(),
    }


def _one_of_each(study: Study) -> Array:
    """The first 0, 1, … 9 of MNIST's training set, whose labels the file does not hold."""
    return study.collection("mnist.npz", "x_train")[[1, 3, 5, 7, 2, 0, 13, 15, 17, 4]]


def _page(digits: Array, side: int, random: Generator) -> Array:
    page = np.zeros((side, side))
    for number in range(side**2 // _PIXELS_PER_DIGIT):
        top, left = random.integers(side - _DIGIT_SIDE + 1, size=2)
        page[top : top + _DIGIT_SIDE, left : left + _DIGIT_SIDE] += digits[number % _DIGITS]
    return page
