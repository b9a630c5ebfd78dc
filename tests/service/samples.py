"""Data and jobs that several tests need."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from skimage import data

from nullsight_core.schemas.jobs import ReconstructionRequest
from nullsight_core.store import Input


def small_scene():
    """A small photograph, with a blurred and a half-observed measurement of it."""
    random = np.random.default_rng(0)
    clean = data.camera()[100:228:4, 180:340:4].astype(np.float32) / 255
    psf = np.array([[0, 1, 0], [1, 4, 3], [0, 2, 1]], np.float32) / 12
    mask = random.random(clean.shape) < 0.6
    blurred = random.normal(ndimage.convolve(clean, psf), 0.005).astype(np.float32)
    return SimpleNamespace(clean=clean, psf=psf, blurred=blurred, mask=mask, holes=clean * mask)


def add_job(store, project="a", frame=None, model_id=None):
    frame = frame or Input.new("frame", np.ones((2, 2)))
    request = ReconstructionRequest(measurement=frame.info.id)
    return store.jobs.add(project, request, {frame.info.id: frame}, model_id=model_id)
