"""The U-Net in PyTorch, with its channels last. Imports nothing from dlt."""

from time import perf_counter

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.unet import AVERAGING, EPSILON, Case, in_layers


def scores(weights: list[Tensor], x: Tensor, training: bool) -> Tensor:
    """(rows, classes, height, width)"""
    down, enlarge, up, (W_last, b) = in_layers(weights)

    def layer(h: Tensor, W: Tensor, gamma: Tensor, beta: Tensor, *averages: Tensor) -> Tensor:
        a = F.conv2d(h, W, padding=1) if W.shape[-1] == 3 else F.conv_transpose2d(h, W, stride=2)
        return F.elu_(F.batch_norm(a, *averages, gamma, beta, training, AVERAGING, EPSILON))

    skips: list[Tensor] = []
    for first, second in zip(down[::2], down[1::2], strict=True):
        skips.append(layer(layer(F.max_pool2d(skips[-1], 2) if skips else x, *first), *second))
    h = skips.pop()
    for wider, first, second in zip(enlarge, up[::2], up[1::2], strict=True):
        h = layer(layer(torch.cat([layer(h, *wider), skips.pop()], 1), *first), *second)
    return F.conv2d(h, W_last, b)


def turned(weight: np.ndarray) -> np.ndarray:
    """From dlt's filters to PyTorch's, or back. PyTorch correlates, where Theano convolves."""
    if weight.ndim < 4:
        return weight
    return (weight.swapaxes(0, 1) if weight.shape[-1] == 2 else weight)[:, :, ::-1, ::-1].copy()


def tensor(array: np.ndarray) -> Tensor:
    layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
    return torch.from_numpy(array).to(memory_format=layout)


class Net:
    def __init__(self, case: Case, weights: list[np.ndarray], style: str) -> None:
        self.case, self.tensors = case, [tensor(turned(weight)) for weight in weights]
        params = [t.requires_grad_() for i, t in enumerate(self.tensors) if i % 5 < 3]
        rule = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[case.optimizer]
        self.optimizer = rule(params, case.rate, fused=True)
        self.scores = torch.compile(scores) if style == "compile" else scores

    def train(self, x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
        """The seconds and the cost of each step."""
        images, labels, steps = tensor(x), tensor(y).long(), []
        for _ in range(self.case.steps):
            start = perf_counter()
            self.optimizer.zero_grad()
            cost = F.cross_entropy(self.scores(self.tensors, images, True), labels)
            cost.backward()
            self.optimizer.step()
            steps.append((perf_counter() - start, cost.item()))
        return steps

    @torch.no_grad()
    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return scores(self.tensors, tensor(x), False).softmax(1).permute(0, 2, 3, 1).numpy()

    def weights(self) -> list[np.ndarray]:
        return [turned(t.detach().numpy()) for t in self.tensors]
