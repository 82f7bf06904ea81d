"""The script that a scikit-learn user would write: peer_mlp.py TABLE.csv LABEL SPLIT.npz."""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

path, label, split = sys.argv[1:]
x, rows = pd.read_csv(path, na_values="?", skipinitialspace=True), np.load(split)
y = x.pop(label)
columns = make_column_transformer(
    (
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        make_column_selector(dtype_include="number"),
    ),
    remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
)
pipeline = make_pipeline(columns, MLPClassifier(random_state=0))
pipeline.fit(x.iloc[rows["training"]], y.iloc[rows["training"]])
print(1 - pipeline.score(x.iloc[rows["test"]], y.iloc[rows["test"]]))
