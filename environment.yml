# What dlt needs on a GPU and cannot get from PyPI. `make gpu-env` builds it in .gpu-env/, then
# adds dlt itself and the NVRTC and cuBLAS that match the machine's driver.
name: dlt-gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10 # the newest for which pygpu is built
  - pygpu=0.7.6
  - numpy=1.26.4
  - setuptools<81
  - pip
