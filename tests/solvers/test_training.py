from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

from nullsight_core.formats.models import decode_model, encode_model
from nullsight_core.problem import Model, Part
from nullsight_core.schemas import InputError, Recipe, parse_operator
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers import Cancelled, reconstruct, train
from nullsight_solvers.coding import recovery_score
from nullsight_solvers.training import learners, pool, trainer
from nullsight_solvers.training.shelves import load
from tests.solvers.scenes import blobs, holes, k_space, noise, psnr

SHAPE = (24, 28)


def part(measurements, spec, axes, clean=None):
    references = None if clean is None else lambda: clean
    return Part("part", parse_operator(spec), lambda: (measurements, axes), references)


def masked(seed, shape=SHAPE, count=12, sigma=0.0):
    clean = np.stack([blobs(shape, 100 * seed + item) for item in range(count)])
    keep = holes(shape, seed=seed)
    return (clean + noise(clean.shape, sigma, seed)) * keep, {"kind": "mask", "mask": keep}, clean


def masked_parts(shape=SHAPE, groups=3, **how):
    axes = "N" + "ZYX"[-len(shape) :]
    return [part(y, spec, axes, clean) for y, spec, clean in (masked(seed, shape, **how) for seed in range(groups))]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(learners, "_PIXELS", {"cpu": 2**12, "cuda": 2**12})
    monkeypatch.setattr(trainer, "_VALIDATED", 2**12)


@pytest.fixture
def learn(device):
    def run(parts, method="moi", *, steps=3, force=False, **options):
        options = {"width": 16, **options} if method == "moi" else options
        recipe = TrainingRecipe(method=method, options={"steps": steps, **options}, force=force)
        return decode_model(encode_model(train(parts, recipe, device=device)))

    return run


@pytest.fixture
def apply(device):
    def run(model, measurement, spec, method=None, **recipe):
        recipe = Recipe(method=method or model.card.method, effort="fast", **recipe)
        return reconstruct(measurement, spec, recipe, model=model, device=device)

    return run


def measure(kind, clean):
    """A stack of measurements, its spec and its axes, with the clean signals as the result has them."""
    rng = np.random.default_rng(0)
    match kind:
        case "mask":
            keep = holes(SHAPE)
            return clean * keep, {"kind": "mask", "mask": keep}, "NYX", clean
        case "blur":
            return ndimage.gaussian_filter(clean, (0, 1, 1)), {"kind": "blur", "sigma": 1}, "NYX", clean
        case "downsample":
            small = clean.reshape(len(clean), -1, 2, SHAPE[1] // 2, 2).mean((2, 4))
            return small, {"kind": "downsample", "factor": 2}, "NYX", clean
        case "mri":
            lines = np.tile((rng.random(SHAPE[1]) < 0.4) | (abs(np.arange(SHAPE[1]) - 14) < 3), (SHAPE[0], 1))
            return np.stack([k_space(image) for image in clean]) * lines, {"kind": "mri", "mask": lines}, "NYX", clean
        case "radon":
            inside = np.hypot(*np.ogrid[-12:12, -12:12]) < 11
            disks, angles = clean[:, :24, :24] * inside, np.arange(0, 180, 12)
            sinograms = np.stack([transform.radon(disk, angles).T for disk in disks])
            return sinograms, {"kind": "radon", "angles": angles}, "NAX", disks
        case "coils":
            y, spec, *_ = measure("mri", clean)
            turn = np.linspace(0.2, 1.3, SHAPE[1]) * np.ones(SHAPE)
            maps = np.stack([np.cos(turn), 1j * np.sin(turn)])
            y = np.array([[k_space(image * each) for each in maps] for image in clean]) * spec["mask"]
            return y, spec | {"coil_maps": maps}, "NCYX", clean
    small = clean[:, :6, :5]
    matrix = rng.normal(size=(32, 30))
    spec = {"kind": "matrix", "matrix": matrix, "signal_shape": (6, 5)}
    return small.reshape(len(clean), -1) @ matrix.T, spec, "NX", small


@pytest.mark.parametrize("kind", ["mask", "blur", "downsample", "mri", "coils", "radon", "matrix"])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("moi", {}),
        ("moi", {"loss": "supervised", "network": "unet"}),
        ("moi", {"preset": "paper"}),
        ("pnp", {}),
        ("pnp", {"loss": "splitting"}),
        ("cdl", {"loss": "supervised"}),
        ("dictionary", {"atoms": 40}),
    ],
)
def test_every_method_trains_through_every_operator(kind, method, options, learn, apply):
    y, spec, axes, clean = measure(kind, np.stack([blobs(SHAPE, seed) for seed in range(12)]))
    steps = 12 if method == "dictionary" else 3  # whole atoms start as noise
    model = learn([part(y, spec, axes, clean)], method, steps=steps, **options)
    image = apply(model, y[0], spec).image
    assert image.shape == clean[0].shape
    assert psnr(image, clean[0]) > psnr(clean[0].mean(), clean[0]) - 1
    assert (model.card.steps, model.card.measurements) == (steps, 12)


@pytest.mark.parametrize("shape", [(90,), (7, 9), (9, 10, 11)])
@pytest.mark.parametrize("method", ["moi", "pnp", "cdl", "dictionary"])
def test_any_size_and_dimension_trains(shape, method, learn, apply):
    y, spec, clean = masked(0, shape)
    image = apply(
        learn(masked_parts(shape, 2), method, steps=40 if shape == (7, 9) and method == "dictionary" else 2), y[0], spec
    ).image
    assert psnr(image, clean[0]) > psnr(y[0], clean[0]) + 3


def test_measurements_alone_teach_a_network_to_fill_holes_and_not_to_copy_noise(learn, apply):
    parts = [replace(each, load_reference=None) for each in masked_parts(sigma=0.05, count=20)]
    before, after = learn(parts, steps=1), learn(parts, steps=100)
    _, spec, _ = masked(0)
    clean = blobs(SHAPE, 999)
    y = (clean + noise(SHAPE, 0.05, 999)) * spec["mask"]
    first, last = (apply(model, y, spec).image for model in (before, after))
    assert psnr(last, clean) > psnr(first, clean) + 1.4
    assert np.std((last - clean)[spec["mask"]]) < 0.8 * 0.05
    assert after.card.curve[-1].validation < before.card.curve[-1].validation
    assert after.card.sigma == pytest.approx(0.05, rel=0.3)


def test_a_denoiser_keeps_its_last_weights_and_a_network_that_overfits_its_best(learn, monkeypatch):
    rising = iter(range(1, 100))
    monkeypatch.setattr(trainer, "_FEWEST_STEPS", 1)
    monkeypatch.setattr(trainer.Run, "_validate", lambda run: float(next(rising)))
    parts = masked_parts(groups=1)
    network, denoiser = (learn(parts, method, steps=4) for method in ("moi", "pnp"))
    assert "overfitted" in [finding.code for finding in network.card.findings]
    assert "overfitted" not in [finding.code for finding in denoiser.card.findings]
    assert denoiser.weights["body.last.weight"].any()


def test_grain_in_some_scenes_is_not_taken_for_noise_but_a_noisy_frame_is():
    shape = (64, 64)
    frames = np.stack([blobs(shape, item) + noise(shape, 0.01, item) for item in range(8)])
    frames[0] += ndimage.gaussian_filter(noise(shape, 0.3, 100), 0.6)
    frames[1] += noise(shape, 0.1, 101)
    shelf = load(part(frames, {"kind": "identity"}, "NYX"), False)
    sigma = shelf.sigma.numpy() * frames.std((1, 2))
    assert sigma[0] < 0.03
    assert sigma[1] == pytest.approx(0.1, rel=0.25)
    np.testing.assert_allclose(sigma[2:], 0.01, rtol=0.3)


@pytest.mark.parametrize(("loss", "is_averaged"), [("default", True), ("splitting", False)])
def test_only_a_network_that_has_seen_flips_is_averaged_over_one(loss, is_averaged, learn, device):
    model, (y, spec, _) = learn(masked_parts(), steps=10, loss=loss), masked(0)
    results = []
    for step in (1, -1):
        turned = {"kind": "mask", "mask": spec["mask"][::step, ::step].copy(), "noise": {"sigma": 0.01}}
        recipe = Recipe(method="moi", force=True)
        result = reconstruct(y[0, ::step, ::step].copy(), turned, recipe, model=model, device=device)
        results.append(result.image[::step, ::step])
    assert np.allclose(*results, atol=1e-4) == is_averaged


def test_a_model_is_blind_to_units(learn, apply):
    model, (y, spec, _) = learn(masked_parts(), steps=10), masked(0)
    plain, scaled = (apply(model, gain * y[0] + level * spec["mask"], spec).image for gain, level in [(1, 0), (1e4, 7)])
    np.testing.assert_allclose((scaled - 7) / 1e4, plain, atol=1e-3)


def test_the_papers_denoiser_trains_and_runs_in_the_papers_loop(learn, apply):
    (y, spec, _), model = masked(0, (12, 12)), learn(masked_parts((12, 12), 1), "pnp", steps=1, preset="paper")
    assert (model.card.architecture.kind, model.card.architecture.stages) == ("dncnn", 17)
    image = apply(model, y[0], spec, options={"preset": "paper"}).image
    np.testing.assert_allclose(image[spec["mask"]], y[0][spec["mask"]], atol=0.05)


@pytest.mark.parametrize("method", ["moi", "pnp", "cdl"])
def test_a_resumed_training_ends_as_an_undisturbed_one(method, device):
    parts, recipe, saved = masked_parts(), TrainingRecipe(method=method, options={"steps": 6}), []
    whole = train(parts, recipe, device=device)
    with pytest.raises(Cancelled):
        train(
            parts,
            recipe,
            device=device,
            on_checkpoint=lambda model: saved.append(encode_model(model)),
            checkpoint_seconds=0,
            cancelled=lambda: len(saved) == 3,
        )
    resumed = train(parts, recipe, device=device, resume=decode_model(saved[-1]))
    assert resumed.weights.keys() == whole.weights.keys()
    for name, weights in whole.weights.items():
        np.testing.assert_allclose(resumed.weights[name], weights, atol=1e-6)
    with pytest.raises(InputError, match="another training"):
        train(parts, recipe.model_copy(update={"seed": 1}), device=device, resume=decode_model(saved[-1]))


def test_the_budget_ends_a_training_and_progress_carries_its_curve(device):
    seen = []
    model = train(masked_parts(), TrainingRecipe(seconds=1e-3), device=device, on_progress=seen.append)
    assert model.card.steps == 1
    assert seen[-1].fraction == 1
    assert seen[-1].curve == model.card.curve != []


def test_a_large_collection_streams_through_memory(learn, monkeypatch):
    monkeypatch.setattr(pool, "CAPACITY", 1)
    reads, held = [], []
    parts = [
        replace(each, load=lambda each=each, number=number: (reads.append(number), each.load())[1])
        for number, each in enumerate(masked_parts(groups=6))
    ]
    draw = pool.Pool.draw
    monkeypatch.setattr(
        pool.Pool, "draw", lambda self, *a, **k: (held.append(len(self.shelves)), draw(self, *a, **k))[1]
    )
    learn(parts, steps=12)
    assert max(held) == 2
    assert set(reads[6:]) == set(range(6))  # after the survey's one read of each


def test_pictures_of_different_sizes_train_together(learn, apply):
    pictures = [np.where(holes(shape), blobs(shape), np.nan) for shape in [(70, 50), (20, 90), (16, 16)]]
    model = learn([part(picture, {"kind": "mask"}, "YX") for picture in pictures], steps=12)
    assert model.card.curve[-1].validation is None  # too few to spare any
    assert psnr(apply(model, pictures[1], {"kind": "mask"}).image, blobs((20, 90))) > 20


def test_only_supervised_training_reads_the_references(learn):
    def never():
        raise AssertionError("read a reference")

    parts = [replace(each, load_reference=never) for each in masked_parts()]
    assert learn(parts).card.steps == 3
    with pytest.raises(InputError, match="needs references"):
        learn([replace(each, load_reference=None) for each in parts], loss="supervised")


def test_a_model_is_for_its_own_operators_unless_forced(learn, apply):
    model = learn(masked_parts())
    (y, own, _), (other_y, other, clean) = masked(1), masked(7)
    resaved = {"kind": "mask", "mask": own["mask"] * np.uint8(255), "noise": {"sigma": 0.01}}
    assert apply(model, y[0], resaved, "auto").report.parameters["candidates"].keys() >= {"model", "tv"}
    with pytest.raises(InputError, match="another operator"):
        apply(model, other_y[0], other)
    assert psnr(apply(model, other_y[0], other, force=True).image, clean[0]) > 20
    with pytest.raises(InputError, match="1 real channel"):
        apply(model, np.stack([y[0]] * 3, -1), own, force=True)
    with pytest.raises(InputError, match="no use to the method tv"):
        apply(model, y[0], own, "tv")
    with pytest.raises(InputError, match="moi needs a model"):
        apply(None, y[0], own, "moi")


def test_weights_that_do_not_match_their_card_are_refused(learn, apply):
    model, (y, spec, _) = learn(masked_parts()), masked(0)
    huge = model.card.architecture.model_copy(update={"width": 2**20})
    with pytest.raises(InputError, match="not those of the network"):
        apply(Model(model.card.model_copy(update={"architecture": huge}), model.weights), y[0], spec)
    with pytest.raises(InputError, match="not a readable safetensors"):
        decode_model(encode_model(model)[:-9])


def test_cdl_reuses_stored_atoms(learn, apply):
    model, (y, spec, _) = learn(masked_parts(), "cdl", atoms=9, atom_size=4), masked(0)
    first, second = (apply(model, measurement, spec).atoms for measurement in y[:2])
    assert first.shape == (9, 1, 4, 4)
    np.testing.assert_array_equal(first, second)


def sparse_parts(operators, m, n=50, count=6000):
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(n, n))
    signals = (rng.normal(size=(count, n)) * (rng.random((count, n)) < 0.1)) @ atoms
    matrices = rng.normal(size=(operators, m, n))
    groups = zip(np.split(signals, operators), matrices, strict=True)
    return atoms, matrices, [part(x @ matrix.T, {"kind": "matrix", "matrix": matrix}, "NX") for x, matrix in groups]


def test_a_dictionary_is_recovered_through_operators_that_span_the_space(learn):
    atoms, _, parts = sparse_parts(6, 35)
    assert recovery_score(learn(parts, "dictionary", steps=400).weights["weight"], atoms) > 0.95


def test_through_one_operator_training_is_refused_and_atoms_leave_its_kernel(learn):
    _, (matrix,), parts = sparse_parts(1, 35)
    with pytest.raises(InputError, match="see 35 of the signal's 50 dimensions"):
        learn(parts, "dictionary")
    model = learn(parts, "dictionary", steps=400, force=True)
    atoms = model.weights["weight"][:, 0]
    in_kernel = atoms - atoms @ np.linalg.pinv(matrix) @ matrix
    assert ((in_kernel**2).sum(1) / (atoms**2).sum(1)).max() < 0.01
    assert [finding.code for finding in model.card.findings] == ["rank_deficient"]


def test_recovery_scores_ignore_order_and_sign_and_can_ignore_unused_atoms():
    truth = np.eye(4)
    assert recovery_score(-2 * truth[::-1], truth) == pytest.approx(1)
    learned = np.vstack([truth[:3], truth[:1]])
    assert recovery_score(learned, truth) == pytest.approx(0.75)
    assert recovery_score(learned, truth, np.array([1.0, 2, 3, 0])) == pytest.approx(1)
