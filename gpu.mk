# The GPU environment, its tests and its benchmark. See docs/gpu.md.

GPU_ENV := .gpu-env
GPU_PYTHON := $(GPU_ENV)/bin/python
CONDA = $(firstword $(shell which micromamba mamba conda 2>/dev/null))
# The newest CUDA that the driver runs, such as 12.4. Empty if there is no NVIDIA GPU.
CUDA = $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]*Version: *\([0-9]*\.[0-9]*\).*/\1/p')
CUDA_WHEELS = cuda-toolkit[cublas,nvrtc]<=$(CUDA).99
GPU_INSTALL = $(if $(UV),$(UV) pip install --python $(GPU_PYTHON),$(GPU_PYTHON) -m pip install) --quiet
PEER_PYTHON = python3

.PHONY: gpu-env test-gpu benchmark-gpu

gpu-env: $(GPU_ENV)/.ready
	$(if $(CUDA),$(GPU_INSTALL) "$(CUDA_WHEELS)",@echo "No GPU found, so no CUDA libraries installed.")

# The tests spend their time compiling, so they turn the compilers' optimisation off.
test-gpu: gpu-env
	$(if $(CUDA),,$(MAKE) $(GPU_ENV)/.opencl)
	THEANO_FLAGS="$$THEANO_FLAGS,device=$(if $(CUDA),cuda,opencl0:0),gcc.cxxflags=-O0" \
	POCL_DEVICES=basic POCL_WORK_GROUP_SPECIALIZATION=0 \
	$(GPU_PYTHON) -m pytest --confcutdir tests/gpu tests/gpu

benchmark-gpu: gpu-env
	$(GPU_PYTHON) -m benchmarks.gpu --peer-python $(PEER_PYTHON)

$(GPU_ENV)/.ready: environment.yml setup.py
	$(if $(CONDA),,$(error pygpu comes from conda-forge: install micromamba, mamba or conda first))
	rm -rf $(GPU_ENV)
	$(CONDA) env create --yes --quiet --prefix $(abspath $(GPU_ENV)) --file environment.yml
	$(GPU_INSTALL) --editable . cuda-pathfinder pytest
	touch $@

# OpenCL on the CPU, and a BLAS for it.
$(GPU_ENV)/.opencl: $(GPU_ENV)/.ready
	$(CONDA) install --yes --quiet --prefix $(abspath $(GPU_ENV)) --override-channels \
		--channel conda-forge pocl-cpu-minimal=7.1 clblast=1.5.2
	touch $@
