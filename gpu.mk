# The GPU environment, its tests and its benchmark. See docs/gpu.md.

GPU_ENV := .gpu-env
GPU_PYTHON := $(GPU_ENV)/bin/python
CONDA = $(firstword $(shell which micromamba mamba conda 2>/dev/null))
# The newest CUDA that the driver runs, such as 12.4. Empty if there is no NVIDIA GPU.
CUDA = $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]*Version: *\([0-9]*\.[0-9]*\).*/\1/p')
CUDA_WHEELS = cuda-toolkit[cublas,nvrtc]<=$(CUDA).99
GPU_INSTALL = $(if $(UV),$(UV) pip install --python $(GPU_PYTHON),$(GPU_PYTHON) -m pip install) --quiet
PEER_PYTHON = python3
HEADERS := $(abspath build/standard.h)

.PHONY: gpu-env test-gpu test-nvrtc benchmark-gpu

gpu-env: $(GPU_ENV)/.ready
	$(if $(CUDA),$(GPU_INSTALL) "$(CUDA_WHEELS)",@echo "No GPU found, so no CUDA libraries installed.")

# The tests spend their time compiling, so they do not optimise, and parse C++'s headers once.
test-gpu: gpu-env $(HEADERS).gch
	THEANO_FLAGS="$$THEANO_FLAGS,device=cuda,gcc.cxxflags=-O0 -g0 -include $(HEADERS)" \
	$(if $(CUDA),,$(GPU_PYTHON) -m tests.gpu.emulator) \
	$(GPU_PYTHON) -m pytest --confcutdir tests/gpu tests/gpu $(ARGS)

# After test-gpu on the emulator, which keeps the kernels that it ran.
test-nvrtc: $(GPU_ENV)/.ready
	$(GPU_INSTALL) --upgrade --target build/nvrtc nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-nvrtc==13.5.79
	$(GPU_PYTHON) -m tests.gpu.real_nvrtc build/nvrtc/nvidia/*/lib/libnvrtc.so.1?

benchmark-gpu: gpu-env
	$(GPU_PYTHON) -m benchmarks.gpu --peer-python $(PEER_PYTHON)

$(HEADERS).gch:
	mkdir -p build
	printf '#include <%s>\n' algorithm iostream math.h vector > $(HEADERS)
	g++ -c -fPIC -fno-math-errno -march=native $(HEADERS)

$(GPU_ENV)/.ready: environment.yml setup.py
	$(if $(CONDA),,$(error pygpu comes from conda-forge: install micromamba, mamba or conda first))
	rm -rf $(GPU_ENV)
	$(CONDA) env create --yes --quiet --prefix $(abspath $(GPU_ENV)) --file environment.yml
	$(GPU_INSTALL) --editable . "cuda-pathfinder>=1.3.5" pytest
	touch $@
