"""The deep belief network (Hinton, Osindero and Teh, 2006)."""

from collections.abc import Sequence

from dlt.models.rbm import RBM
from dlt.models.stack import Stack
from dlt.objective import Objective


class DBN(Stack[RBM]):
    """A classifier of rows in [0, 1], (rows, n_in), pre-trained as Boltzmann machines.

    Train each of `pretraining_objectives()` in turn, then fine-tune on `objective()`.
    """

    def __init__(
        self, n_in: int, hidden: int | Sequence[int], n_classes: int, seed: int = 123
    ) -> None:
        super().__init__(RBM, n_in, hidden, n_classes, seed)

    def pretraining_objectives(self, k: int = 1) -> list[Objective]:
        """One CD-`k` objective per hidden layer, from the input up."""
        return self._pretraining(rbm.objective(k, below=self._below(rbm)) for rbm in self.learners)
