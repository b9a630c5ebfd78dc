"""Dictionaries learned through many operators: equations 1, 2, 5 and 6 of "Where prior learning can and can't
work in unsupervised inverse problems". Each step codes a batch, then moves the atoms to lower its misfit."""

from functools import partial
from math import prod

from torch import Tensor

from nullsight_core.schemas.training import DictionaryTraining
from nullsight_solvers.batches import Batch
from nullsight_solvers.methods.cdl import first_atoms
from nullsight_solvers.methods.dictionary import patch_design
from nullsight_solvers.networks.dictionaries import Patches
from nullsight_solvers.training import losses
from nullsight_solvers.training.learners import Learner, Turn

_RATE = 0.03
# A picture with no more values than this is coded whole, as a vector.
_LARGEST_WHOLE = 256
# λ at unit scale, for whole signals, patches and convolutions.
_WEIGHTS = {"atoms": 0.4, "patches": 0.3, "filters": 0.3}


class Sparse(Learner):
    rate = _RATE
    options: DictionaryTraining

    def estimate(self, batch: Batch) -> Tensor:
        return self.network(batch, self._weight)

    def loss(self, turn: Turn) -> Tensor:
        sample, weight = self.draw(turn), self._weight
        batch = sample.batch if sample.reference is None else Batch.plain(sample.reference)
        if self.options.loss == "splitting":
            return losses.splitting(partial(self.network, weight=weight), batch, turn.random)
        if isinstance(self.network, Patches):
            batch = self.network.cut_batch(batch)[0]
            return losses.consistency(self.network.synthesise(self.network.code(batch, weight)), batch)
        return losses.consistency(self.network(batch, weight), batch)

    @property
    def _weight(self) -> float:
        return self.options.weight or _WEIGHTS[self.design.kind]


class Dictionary(Sparse):
    def __init__(self, turn: Turn, options: DictionaryTraining) -> None:
        shelf, shape = turn.pool.shelves[0], turn.survey.shape
        is_small = shape is not None and not options.atom_size and prod(shape) <= _LARGEST_WHOLE
        if shape and ((is_small and not shelf.geometry.stages) or shelf.geometry.is_dense):
            super().__init__(
                turn, options, True, kind="atoms", width=options.atoms or shelf.geometry.signal.channels * prod(shape)
            )
        else:
            design = patch_design(shelf.geometry.signal.spatial, options.atoms, options.atom_size, options.preset)
            super().__init__(turn, options, False, **design)


class Cdl(Sparse):
    def __init__(self, turn: Turn, options: DictionaryTraining) -> None:
        atoms = first_atoms(turn.pool.shelves[0].geometry.signal.spatial, options.atoms, options.atom_size, turn.random)
        super().__init__(turn, options, False, kind="filters", width=len(atoms), support=atoms.shape[1:])
        if not self.is_paper:
            self.network.weight.copy_(atoms[:, None])
