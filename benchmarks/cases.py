"""What is timed: every case's model, data and recipe."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Case:
    """One workload, the same for every contender.

    It trains on `rows` rows for `epochs` epochs, or with `predict` labels them that many times.
    The first pass is not timed. Slow cases take few rows, and times are scaled to `scaled_to`.
    `torch` and `jax` list the variants, as style/threads, that are close enough to winning to
    run by default. A da or rbm trains its last `hidden` layer, on top of the others.
    """

    model: str  # classifier, lenet, da, rbm, or one of the programs, with its sizes in `hidden`
    rate: float
    batch: int
    rows: int
    epochs: int = 4
    scaled_to: int = 50_000
    data: str = "mnist"
    hidden: tuple[int, ...] = ()
    activation: str = "tanh"
    l2: float = 0.0
    optimizer: str = "sgd"
    shuffle: bool = False
    corruption: float = 0.0
    gibbs_steps: int = 0
    persistent: bool = False
    predict: bool = False
    tolerance: float = 0.002  # the fraction by which two contenders' costs may differ
    torch: str = "eager/2"
    jax: str = "scan/1 scan/2"


SAMPLED = 0.05  # the tolerance where each contender draws its own random numbers
DEEP = (1000, 1000, 1000)

logreg = Case("classifier", 0.13, 600, 50_000, epochs=12)
mlp = Case("classifier", 0.01, 20, 10_000, epochs=6, hidden=(500,), l2=1e-4, torch="eager/1")
lenet = Case("lenet", 0.1, 500, 2_000, hidden=(500,), torch="eager/2 compile/2", jax="jit/2")
da = Case("da", 0.1, 20, 4_000, hidden=(500,), corruption=0.3, tolerance=SAMPLED, torch="compile/2")
# A pseudo-likelihood from 50 minibatches is noisy.
rbm = Case("rbm", 0.1, 20, 1_000, hidden=(500,), gibbs_steps=15, persistent=True, tolerance=0.15)
CHAPTERS = {"logreg": logreg, "mlp": mlp, "lenet": lenet, "da": da, "rbm": rbm}

stack = Case("classifier", 0.1, 1, 100, hidden=DEEP, activation="sigmoid")
second_layer = replace(stack, hidden=DEEP[:2], tolerance=SAMPLED)
wide_mlp = replace(mlp, epochs=4, torch="eager/2")
UNTUNED = {
    **{f"{name}-fashion": replace(case, data="fashion") for name, case in CHAPTERS.items()},
    "logreg-gaussian": replace(logreg, data="gaussian"),
    "mlp-gaussian": replace(mlp, data="gaussian"),
    "logreg-batch-1": replace(logreg, batch=1, rate=0.01, rows=2_000, epochs=4, torch="eager/1"),
    "mlp-batch-1": replace(mlp, batch=1, rows=1_000, epochs=4),
    "mlp-batch-128": replace(wide_mlp, batch=128, rows=12_800),
    "mlp-batch-5000": replace(wide_mlp, batch=5_000, rows=15_000, jax="scan/2 jit/2"),
    "mlp-3x1000": replace(wide_mlp, hidden=DEEP, rows=2_000),
    "logreg-shuffle": replace(logreg, shuffle=True, tolerance=SAMPLED),
    "mlp-shuffle": replace(mlp, shuffle=True, tolerance=SAMPLED),
    "mlp-adam": replace(mlp, optimizer="adam", rate=0.001, l2=0.0, rows=4_000, epochs=4),
    "sda-pretrain": replace(second_layer, model="da", rate=0.001, corruption=0.2, rows=200),
    "sda-finetune": stack,
    "dbn-pretrain": replace(
        second_layer, model="rbm", rate=0.01, gibbs_steps=1, batch=10, rows=1000
    ),
    "dbn-finetune": replace(stack, batch=10, rows=1_000),
}


def program(model: str, batch: int, steps: int, *sizes: int, **settings: Any) -> Case:
    """One of `benchmarks.programs`, timed for each step."""
    convolves = model in ("dropout-cnn", "vgg", "resnet")
    case = Case(model, 0.003, batch, batch * steps, 4, batch, "random", sizes, tolerance=0.02)
    return replace(case, jax="jit/2" if convolves else "jit/2 scan/2", **settings)


MOMENTUM: dict[str, Any] = {"optimizer": "momentum"}
DROPPING = MOMENTUM | {"tolerance": SAMPLED}
PROGRAMS = {
    "sgd-loop": program("sgd-loop", 20, 200, 784, 500, torch="eager/1"),
    "dropout-mlp": program("dropout-mlp", 500, 10, 784, 800, 800, **DROPPING),
    "dropout-cnn": program("dropout-cnn", 500, 3, 28, 32, 256, **DROPPING),
    "vgg": program("vgg", 64, 3, 32, 32, 64, **MOMENTUM),
    "resnet": program("resnet", 64, 3, 32, 16, 32, 64, **MOMENTUM),
    "gru": program("gru", 32, 10, 50, 64, 128),
    "lstm": program("lstm", 16, 10, 60, 5000, 128),
    "vae": program("vae", 100, 30, 784, 400, 20, rate=0.001),
    "attention": program("attention", 16, 10, 64, 128),
    "factorisation": program("factorisation", 1024, 100, 6000, 4000, 32, torch="eager/1"),
}
# Other shapes, chosen after the kernels were tuned. Whoever tunes on one replaces it.
OTHER_PROGRAMS = {
    "sgd-loop-other": program("sgd-loop", 48, 100, 600, 350, torch="eager/1 eager/2"),
    "dropout-mlp-other": program("dropout-mlp", 160, 10, 900, 640, 420, 300, **DROPPING),
    "dropout-cnn-other": program("dropout-cnn", 96, 3, 36, 24, 200, **DROPPING),
    "vgg-other": program("vgg", 40, 3, 24, 48, 72, rate=3e-4, **MOMENTUM),
    "resnet-other": program("resnet", 48, 3, 28, 24, 48, 96, **MOMENTUM),
    "gru-other": program("gru", 40, 10, 35, 80, 150),
    "lstm-other": program("lstm", 32, 5, 30, 6000, 200),
    "vae-other": program("vae", 128, 20, 576, 300, 16, rate=0.001),
    "attention-other": program("attention", 12, 10, 80, 160),
    "factorisation-other": program("factorisation", 2000, 100, 9000, 3000, 48, torch="eager/1"),
}


def predicting(case: Case, rows: int, scaled_to: int) -> Case:
    """The case's model labelling `rows` rows."""
    case = replace(case, predict=True, rows=rows, scaled_to=scaled_to)
    if rows == 1:
        return replace(case, epochs=1000, torch="eager/1", jax="jit/1")
    torch = "eager/2 compile/2" if case.hidden else "eager/2"
    return replace(case, epochs=4, torch=torch, jax="jit/1 jit/2")


PREDICTION = {
    "logreg-predict-1": predicting(logreg, 1, 1),
    "mlp-predict-1": predicting(mlp, 1, 1),
    "lenet-predict-1": predicting(lenet, 1, 1),
    "logreg-predict-100000": predicting(logreg, 100_000, 100_000),
    "mlp-predict-100000": predicting(mlp, 100_000, 100_000),
    "lenet-predict-100000": predicting(lenet, 5_000, 100_000),
}
