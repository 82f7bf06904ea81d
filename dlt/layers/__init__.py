"""Layers: callables from one Theano expression to another that own their parameters.

Rows come first in every tensor. Images are (rows, channels, height, width), and sequences are
(rows, time, features). `rng` is a NumPy `RandomState` to draw initial weights from, or a seed.
An activation is any function of a tensor, or a name in `ACTIVATIONS`.
"""

from dlt.layers.activations import ACTIVATIONS
from dlt.layers.convolution import (
    AveragePool,
    Conv,
    ConvPool,
    Flatten,
    MaxPool,
    Reshape,
    TransposedConv,
)
from dlt.layers.dense import Dense, Softmax
from dlt.layers.initial import glorot_uniform, he_normal
from dlt.layers.layer import Layer, Sequential, parameter, state, updates_of, with_updates
from dlt.layers.regularisers import BatchNorm, Dropout, Standardise
from dlt.layers.sequences import LSTM, Elman, Embedding, LastStep, MeanOverTime, WindowEmbedding

__all__ = [
    "ACTIVATIONS",
    "AveragePool",
    "BatchNorm",
    "Conv",
    "ConvPool",
    "Dense",
    "Dropout",
    "Elman",
    "Embedding",
    "Flatten",
    "LSTM",
    "LastStep",
    "Layer",
    "MaxPool",
    "MeanOverTime",
    "Reshape",
    "Sequential",
    "Softmax",
    "Standardise",
    "TransposedConv",
    "WindowEmbedding",
    "glorot_uniform",
    "he_normal",
    "parameter",
    "state",
    "updates_of",
    "with_updates",
]
