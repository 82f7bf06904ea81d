"""The chapter on music, with its published settings."""

from typing import TYPE_CHECKING

from dlt.chapters.chapter import ANY, Settings, Setup, chapter, only
from dlt.data.downloads import NOTTINGHAM

if TYPE_CHECKING:
    from dlt.data.dataset import Dataset

PLENTY_OF_FRAMES = 100_000  # with fewer, 200 epochs of the published SGD are too few steps


def _pieces(s: Settings, data: "Dataset") -> "Dataset":
    from dlt.data.music import in_pieces

    return in_pieces(data, s["piece_length"])


def _for_own_tunes(data: "Dataset", given: Settings) -> Settings:
    few = len(data.train.arrays[0].values) < PLENTY_OF_FRAMES
    return dict(optimizer="adam", epochs=100) if few else {}


@chapter(
    "rnnrbm", "RNN-RBM, a model of music",
    ANY | dict(
        hidden=[150], recurrent=100, gibbs_steps=15, piece_length=100, seed=0xBEEF,
        learning_rate=0.001, batch_size=1, epochs=200, shuffle=True,
    ),
    ("tunes",),
    supervised=False,
    medium="music",
    download=NOTTINGHAM,
    select=_pieces,
    for_own_data=_for_own_tunes,
)  # fmt: skip
def rnnrbm(s: Settings, data: "Dataset") -> Setup:
    from dlt.models.rnnrbm import RNNRBM

    model = RNNRBM(data.n_features, only("hidden", s), s["recurrent"], s["seed"])
    return Setup(model, model.objective(s["gibbs_steps"]))
