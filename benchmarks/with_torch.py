"""The models in PyTorch. Imports nothing from dlt."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.cases import Case

Params = list[Tensor]


def logits(case: Case, params: Params, x: Tensor) -> Tensor:
    """Class scores (rows, classes) of a dense network or LeNet."""
    layers = list(zip(params[::2], params[1::2], strict=True))
    if case.model == "lenet":
        x = x.view(-1, 28, 28, 1).permute(0, 3, 1, 2)  # channels-last, with no copy
        for W, b in layers[:2]:
            x = torch.tanh(F.max_pool2d(F.conv2d(x, W), 2) + b.view(-1, 1, 1))
        x, layers = x.flatten(1), layers[2:]
    for W, b in layers[:-1]:
        x = getattr(torch, case.activation)(torch.addmm(b, x, W))
    W, b = layers[-1]
    return torch.addmm(b, x, W)


def cross_entropy(scores: Tensor, x: Tensor) -> Tensor:
    """Between x and sigmoid(scores), summed over inputs and averaged over rows."""
    return F.binary_cross_entropy_with_logits(scores, x, reduction="sum") / len(x)


def sample(p: Tensor) -> Tensor:
    """Bernoulli draws, several times faster on a CPU than `torch.bernoulli`."""
    return torch.rand_like(p).lt_(p)


def free_energy(params: Params, v: Tensor) -> Tensor:
    """An RBM's free energy of each row."""
    W, b_h, b_v = params
    return -(v @ b_v) - F.softplus(torch.addmm(b_h, v, W)).sum(1)


# Each cost returns what is minimised, what is logged, and the next state of a persistent chain.


def classifier_cost(case: Case, params: Params, x: Tensor, y: Tensor, state: Params) -> Any:
    """Negative log-likelihood. The L2 penalty is the optimiser's weight decay."""
    cost = F.cross_entropy(logits(case, params, x), y)
    return cost, (cost.detach(), state)


def da_cost(case: Case, params: Params, x: Tensor, y: Tensor, state: Params) -> Any:
    """Reconstruction of x from a corrupted copy."""
    W, b_h, b_v = params
    corrupted = x * torch.rand_like(x).ge_(case.corruption)
    h = torch.sigmoid(torch.addmm(b_h, corrupted, W))
    cost = cross_entropy(F.linear(h, W, b_v), x)
    return cost, (cost.detach(), state)


def rbm_cost(case: Case, params: Params, x: Tensor, y: Tensor, state: Params) -> Any:
    """Contrastive divergence, logging the pseudo-likelihood or the reconstruction."""
    W, b_h, b_v = fixed = [param.detach() for param in params]

    def sample_hidden(v: Tensor) -> Tensor:
        return sample(torch.addmm(b_h, v, W).sigmoid_())

    v = x
    for step in range(case.gibbs_steps):
        h = state[0] if case.persistent and step == 0 else sample_hidden(v)
        scores = F.linear(h, W, b_v)
        v = sample(torch.sigmoid(scores))
    data, chain = free_energy(params, torch.cat([x, v])).chunk(2)
    cost = (data - chain).mean()
    if not case.persistent:
        return cost, (-cross_entropy(scores, x), state)
    bit, rounded = state[1], x.round()
    clean, flipped = free_energy(fixed, torch.cat([rounded, (rounded - bit).abs()])).chunk(2)
    pseudo_likelihood = x.shape[1] * F.logsigmoid(flipped - clean).mean()
    return cost, (pseudo_likelihood, [sample_hidden(v), bit.roll(1)])


COSTS = {"classifier": classifier_cost, "lenet": classifier_cost, "da": da_cost, "rbm": rbm_cost}


class Model:
    """A case's model on `device`, in one of two styles.

    `eager` uses autograd and the fused optimiser kernels. `compile` gives the whole step,
    update included, to `torch.compile`.
    """

    def __init__(self, case: Case, weights: list[np.ndarray], style: str, device: str = "cpu"):
        torch.manual_seed(0)
        torch.set_flush_denormal(True)
        self.case, self.device, self.eager = case, device, style == "eager"
        self.params = [self._parameter(weight) for weight in weights]
        self.state: Params = []
        if case.persistent:
            chain = torch.zeros(case.batch, case.hidden[0], device=device)
            self.state = [chain, torch.eye(1, len(weights[0]), device=device)]
        if case.optimizer == "adam":
            self.means = [torch.zeros_like(param) for param in self.params]
            self.squares = [torch.zeros_like(param) for param in self.params]
            self.steps = torch.zeros((), device=device)
        self.total = torch.zeros((), device=device)
        self.step = self._styled(self._step)
        self.labels = self._styled(lambda x: logits(case, self.params, x).argmax(1))

    def put(self, array: np.ndarray) -> Tensor:
        """The array on the device."""
        return torch.as_tensor(array, device=self.device)

    def load(self, x: np.ndarray, y: np.ndarray) -> None:
        """Keep the training rows on the device."""
        self.x, self.y = self.put(x), self.put(y)
        self.batches = list(zip(self._split(self.x), self._split(self.y), strict=True))

    def epoch(self) -> float:
        """Train on every whole minibatch and return the mean logged cost."""
        batches: Any = self.batches
        if self.case.shuffle:
            order = self._split(torch.randperm(len(self.x), device=self.device))
            batches = ((self.x.index_select(0, rows), self.y[rows]) for rows in order)
        self.total.zero_()
        for x, y in batches:
            self.state = self.step(x, y, self.state)
        return self.total.item() / len(self.batches)

    def predict(self, x: Any, block: int = 1000) -> np.ndarray:
        """Labels (rows,) for an array or the result of `put`, `block` rows at a time."""
        with torch.inference_mode():
            x = self.put(x)
            if len(x) <= block:
                return self.labels(x).cpu().numpy()
            return torch.cat([self.labels(rows) for rows in x.split(block)]).cpu().numpy()

    def weights(self) -> list[np.ndarray]:
        """A copy of the parameters."""
        return [param.detach().cpu().numpy().copy() for param in self.params]

    def _parameter(self, weight: np.ndarray) -> Tensor:
        param = self.put(weight).clone()
        if param.ndim == 4:  # conv2d correlates, and the tutorial convolves
            param = param.flip(2, 3).to(memory_format=torch.channels_last)
        return param.requires_grad_(self.eager)

    def _split(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.split(self.case.batch)[: len(rows) // self.case.batch]

    def _styled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function if self.eager else torch.compile(function, fullgraph=True, dynamic=False)

    def _step(self, x: Tensor, y: Tensor, state: Params) -> Params:
        def cost(params: Params) -> Any:
            return COSTS[self.case.model](self.case, params, x, y, state)

        if self.eager:
            value, (logged, state) = cost(self.params)
            grads = torch.autograd.grad(value, self.params)
        else:
            grads, (logged, state) = torch.func.grad(cost, has_aux=True)(self.params)
        with torch.no_grad():
            self.total.add_(logged)
            (self._adam if self.case.optimizer == "adam" else self._sgd)(list(grads))
        return state

    # Eager steps call the kernels behind torch.optim's fused=True, without its bookkeeping.

    def _sgd(self, grads: Params) -> None:
        rate, decay, params = self.case.rate, 2 * self.case.l2, self.params
        if decay and self.eager:
            torch._fused_sgd_(
                params[::2], grads[::2], [], lr=rate, weight_decay=decay, momentum=0.0,
                dampening=0.0, nesterov=False, maximize=False, is_first_step=False,
            )  # fmt: skip
            params, grads = params[1::2], grads[1::2]
        elif decay:
            torch._foreach_mul_(params[::2], 1 - rate * decay)
        torch._foreach_add_(params, grads, alpha=-rate)

    def _adam(self, grads: Params) -> None:
        t, rate = self.steps.add_(1), self.case.rate
        if self.eager:
            torch._fused_adam_(
                self.params, grads, self.means, self.squares, [], [t] * len(grads), lr=rate,
                beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0.0, amsgrad=False, maximize=False,
            )  # fmt: skip
            return
        for param, g, m, v in zip(self.params, grads, self.means, self.squares, strict=True):
            m.lerp_(g, 0.1)
            v.lerp_(g * g, 0.001)
            param.sub_(rate / (1 - 0.9**t) * m / ((v / (1 - 0.999**t)).sqrt() + 1e-8))
