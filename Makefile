# ONNX Runtime and LiteRT have no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
# The tested release. Override it for another, or for a particular build.
TORCH ?= torch==2.16.0
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python

.PHONY: demo test lint peers frameworks tools web

demo: .venv/.installed
	$(BIN)/anchorkit demo

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What tests and benchmarks compare against. OpenCV 4 cannot share an environment with OpenCV 5.
peers: .venv-peers/.installed

# The detectors that benchmarks load anchors into. Paddle's pins need Python 3.11.
frameworks: .venv-frameworks/.installed

# The labelling tools' own importers, cleanlab, pnnx, and TFLite Micro's interpreter.
tools: .venv-tools/.installed

# ONNX Runtime for browsers, in which the manual's example is tested.
web: .web/node_modules/onnxruntime-web

.web/node_modules/onnxruntime-web:
	npm install --silent --prefix .web --no-save onnxruntime-web@1.31.1

$(BIN)/uv:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) .venv --compile-bytecode '$(TORCH)' --editable '.[train]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) .venv --compile-bytecode --editable '.[train,dev]'
	@# Its dependencies are here, but for an OpenCV that would overwrite ours.
	$(INSTALL) .venv --no-deps trackers==2.6.1
	touch $@

.venv-peers/.installed: | $(BIN)/uv
	$(PYTHON) -m venv --without-pip .venv-peers
	$(INSTALL) .venv-peers --compile-bytecode 'opencv-python-headless>=4.12,<5' supervision
	touch $@

# Only the tools' importers run, so the tools go in without their dependencies.
.venv-tools/.installed: | $(BIN)/uv
	$(PYTHON) -m venv --without-pip .venv-tools
	$(INSTALL) .venv-tools cleanlab==2.9.0 datumaro==1.13.15 PyQt6 appdirs httpx jsonschema loguru natsort pydantic \
		flatbuffers pyjwt requests tifffile ujson xmljson
	$(INSTALL) .venv-tools --no-deps labelImg==1.8.6 labelme==6.3.1 label-studio-sdk==2.1.6 x-anylabeling-cvhub==4.2.1 \
		pnnx tflite-micro==0.dev20261023182759
	touch $@

# The detectors go in without their dependencies, which conflict and include cloud clients.
# The first line has what their imports need.
.venv-frameworks/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.11 .venv-frameworks
	$(INSTALL) .venv-frameworks torch==2.14.1 torchvision==0.29.1 \
		paddlepaddle==2.6.2 numpy==1.26.4 scipy==1.13.1 pandas==2.3.3 matplotlib==3.10.9 seaborn==0.13.2 \
		opencv-python-headless==4.11.0.86 scikit-learn==1.6.1 pycocotools==2.0.11 setuptools==80.9.0 \
		psutil==7.2.2 pyyaml==6.0.3 requests==2.34.2 six==1.17.0 tqdm==4.70.1 \
		addict==2.4.0 rich==14.0.0 termcolor==3.1.0 yapf==0.43.0 polars==2.2.0
	$(INSTALL) .venv-frameworks --no-deps yolov5==7.0.14 ultralytics==8.4.190 \
		mmdet==3.3.0 mmyolo==0.6.0 mmengine==0.10.7 paddledet==2.6.0 onnx==1.17.0
	touch $@
