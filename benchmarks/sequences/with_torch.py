"""The chapters on sequences in PyTorch. Each function returns one that runs an epoch."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.cases import Case
from benchmarks.sequences import Row, padded, windows

Epoch = Callable[[], float]  # which returns the mean cost


def lstm(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    """On the fused `nn.LSTM`. Padding is left to the mean, as packed sequences are slower."""
    E, W, U, b, V, d = map(torch.from_numpy, weights)
    layer = torch.nn.LSTM(len(W), len(U))
    for param, value in zip(layer.parameters(), (W, U, b, 0 * b), strict=True):
        i, f, o, candidate = value.chunk(4, -1)
        param.data.copy_(torch.cat([i, f, candidate, o], -1).t())
    layer.bias_hh_l0.requires_grad = False
    params = [*(x.requires_grad_() for x in (E, V, d)), *list(layer.parameters())[:3]]
    if case.optimizer == "adam":
        optimiser = torch.optim.Adam(params, case.rate, fused=True)
    else:
        optimiser = torch.optim.Adadelta(params, case.rate, rho=0.95)
    batches = [list(map(torch.from_numpy, batch)) for batch in padded(case, rows)]

    def step(words, mask, y):
        h, _ = layer(F.embedding(words, E))
        mean = (h * mask[:, :, None]).sum(0) / mask.sum(0)[:, None]
        optimiser.zero_grad()
        (cost := F.cross_entropy(torch.addmm(d, mean, V), y)).backward()
        optimiser.step()
        return cost.item()

    return lambda: float(np.mean([step(*batch) for batch in batches]))


def slu(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    """`nn.RNN` has no sigmoid units, so this is a loop. Only the embeddings in use are updated."""
    E, *params = map(torch.from_numpy, weights)
    W, U, b, h0, V, d = (param.requires_grad_() for param in params)
    sentences = [
        (torch.from_numpy(windows(case, x).ravel()), torch.tensor(y).long()) for x, y in rows
    ]

    def step(words, y):
        x, h, states = E[words].requires_grad_(), h0, []
        for a in torch.addmm(b, x.view(len(y), -1), W):
            states.append(h := torch.sigmoid(torch.addmv(a, U.T, h)))
        cost = F.cross_entropy(torch.addmm(d, torch.stack(states), V), y)
        dx, *gradients = torch.autograd.grad(cost, [x, *params])
        with torch.no_grad():
            torch._foreach_add_(params, gradients, alpha=-case.rate)
            E[words] = F.normalize(E.index_add_(0, words, dx, alpha=-case.rate)[words])
        return cost.item()

    return lambda: float(np.mean([step(*sentence) for sentence in sentences]))


def rnnrbm(case: Case, weights: list[np.ndarray], rows: list[Row], style: str) -> Epoch:
    """On `nn.RNN`, with the Gibbs chains outside autograd."""
    W, Wuh, Wuv, Wvu, Wuu, bv, bh, bu = map(torch.from_numpy, weights)
    layer = torch.nn.RNN(*Wvu.shape)
    for param, value in zip(layer.parameters(), (Wvu, Wuu, bu, 0 * bu), strict=True):
        param.data.copy_(value.t())
    params = [*(x.requires_grad_() for x in (W, Wuh, Wuv, bv, bh)), *list(layer.parameters())[:3]]
    pieces = [torch.from_numpy(piece) for piece, _ in rows]

    def draw(scores):
        return torch.rand_like(scores).lt_(torch.sigmoid(scores))

    def step(v):
        u = F.pad(layer(v)[0][:-1], (0, 0, 1, 0))
        visible, hidden, fantasy = torch.addmm(bv, u, Wuv), torch.addmm(bh, u, Wuh), v
        with torch.no_grad():
            for _ in range(case.gibbs_steps):
                fantasy = draw(torch.addmm(visible, draw(torch.addmm(hidden, fantasy, W)), W.T))
            scores = torch.addmm(visible, draw(torch.addmm(hidden, fantasy, W)), W.T)
        real, dreamt = (F.softplus(torch.addmm(hidden, x, W)).sum() for x in (v, fantasy))
        cost = (((fantasy - v) * visible).sum() + dreamt - real) / len(v)
        gradients = torch.autograd.grad(cost, params)
        with torch.no_grad():
            torch._foreach_add_(params, gradients, alpha=-case.rate)
        return -F.binary_cross_entropy_with_logits(scores, v, reduction="sum").item() / len(v)

    return lambda: float(np.mean([step(piece) for piece in pieces]))
