"""The programs in PyTorch, on its fused operations and with channels last."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.cases import Case
from benchmarks.programs import HEADS, MOMENTUM


def dense(x, W, b):
    return F.linear(x, W.T, b)


def dropout(x, p):
    return x * torch.rand_like(x).ge_(p).div_(1 - p)  # faster on a CPU than F.dropout


def normalised(x, W, scale, shift, stride=1):
    return F.batch_norm(F.conv2d(x, W, None, stride, 1), None, None, 1 + scale, shift, True)


def recurrent(kind, x, start, W, U, b):
    weights = [W.T.contiguous(), U.T.contiguous(), b, torch.zeros_like(b)]
    return kind(x, start, weights, True, 1, 0.0, True, False, False)[0]


def sgd_loop(p, x, y):
    return F.cross_entropy(dense(torch.tanh(dense(x, *p[:2])), *p[2:]), y)


def dropout_mlp(p, x, y):
    h = dropout(x, 0.2)
    for i in range(0, len(p) - 2, 2):
        h = dropout(dense(h, *p[i : i + 2]).relu_(), 0.5)
    return F.cross_entropy(dense(h, *p[-2:]), y)


def dropout_cnn(p, x, y):
    for i in (0, 2):
        x = F.max_pool2d(F.conv2d(x, *p[i : i + 2]).relu_(), 2)
    h = dense(dropout(x.flatten(1), 0.5), *p[4:6]).relu_()
    return F.cross_entropy(dense(dropout(h, 0.5), *p[6:]), y)


def vgg(p, x, y):
    for i in (0, 6):
        x = F.max_pool2d(
            normalised(normalised(x, *p[i : i + 3]).relu_(), *p[i + 3 : i + 6]).relu_(), 2
        )
    return F.cross_entropy(dense(x.flatten(1), *p[-2:]), y)


def resnet(p, x, y):
    for i in range(0, len(p) - 2, 9):
        x = normalised(x, *p[i : i + 3], stride=2 if i else 1).relu_()
        x = (x + normalised(normalised(x, *p[i + 3 : i + 6]).relu_(), *p[i + 6 : i + 9])).relu_()
    return F.cross_entropy(dense(x.mean((2, 3)), *p[-2:]), y)


def gru(p, x, y):
    h = recurrent(torch.gru, x, torch.zeros(1, len(y), len(p[1])), *p[:3])
    return F.cross_entropy(dense(h[-1], *p[3:]), y)


def lstm(p, words, y):
    zeros = torch.zeros(1, len(y), len(p[2]))
    h = recurrent(torch.lstm, F.embedding(words, p[0]), (zeros, zeros), *p[1:4])
    return F.cross_entropy(dense(h.mean(0), *p[4:]), y)


def vae(p, x):
    mean, log_variance = dense(dense(x, *p[:2]).relu_(), *p[2:4]).chunk(2, 1)
    z = mean + torch.exp(log_variance / 2) * torch.randn_like(mean)
    scores = dense(dense(z, *p[4:6]).relu_(), *p[6:])
    divergence = torch.sum(mean**2 + log_variance.exp() - 1 - log_variance) / 2
    return (F.binary_cross_entropy_with_logits(scores, x, reduction="sum") + divergence) / len(x)


def attention(p, x, y):
    q, k, v = ((x @ W).unflatten(2, (HEADS, -1)).transpose(1, 2) for W in p[:3])
    mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    h = F.layer_norm(x + mixed @ p[3], x.shape[2:])
    h = F.layer_norm(h + dense(F.relu(dense(h, *p[4:6])), *p[6:8]), x.shape[2:])
    return F.cross_entropy(dense(h.mean(1), *p[8:]), y)


def factorisation(p, users, items, ratings):
    u, v = F.embedding(users, p[0], sparse=True), F.embedding(items, p[1], sparse=True)
    return F.mse_loss((u * v).sum(1), ratings)


def epoch(case: Case, weights: list[np.ndarray], batches: list, style: str) -> Callable[[], float]:
    """A function that takes a step for each minibatch, and returns the mean cost."""

    def tensor(array: np.ndarray) -> torch.Tensor:
        layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
        return torch.from_numpy(array).to(memory_format=layout)

    p = [tensor(weight).requires_grad_() for weight in weights]
    tensors = [list(map(tensor, batch)) for batch in batches]
    momentum = MOMENTUM * (case.optimizer == "momentum")
    optimiser = torch.optim.SGD(p, case.rate, momentum, fused=case.model != "factorisation")
    cost = globals()[case.model.replace("-", "_")]
    cost = torch.compile(cost) if style == "compile" else cost

    def step(batch: list) -> float:
        optimiser.zero_grad()
        (value := cost(p, *batch)).backward()
        optimiser.step()
        return value.item()

    return lambda: float(np.mean(list(map(step, tensors))))
