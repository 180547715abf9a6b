PYTHON ?= python3
# The tested release. Override it for another, or for a particular build.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint peers frameworks tools

demo: .venv/.installed
	$(BIN)/anchorkit demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What tests and benchmarks compare against. OpenCV 4 cannot share an environment with OpenCV 5.
peers: .venv-peers/.installed

# The detectors that benchmarks load anchors into. Paddle's pins need Python 3.11 or 3.12.
frameworks: .venv-frameworks/.installed

# The labelling tools' own importers, and cleanlab.
tools: .venv-tools/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[train]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	# Its dependencies are here, but for an OpenCV that would overwrite ours.
	$(BIN)/pip install --quiet --no-deps trackers==2.6.1
	touch $@

.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet 'opencv-python-headless>=4.12,<5' 'supervision==0.34.*'
	touch $@

# Only the tools' importers run, so the tools go in without their dependencies.
.venv-tools/.installed:
	$(PYTHON) -m venv .venv-tools
	.venv-tools/bin/pip install --quiet --no-compile cleanlab==2.9.0 datumaro==1.13.12 PyQt6==6.9.1 appdirs httpx \
		jsonschema loguru natsort pydantic pyjwt requests tifffile ujson xmljson
	.venv-tools/bin/pip install --quiet --no-compile --no-deps labelImg==1.8.6 labelme==6.3.1 \
		label-studio-sdk==2.1.6 x-anylabeling-cvhub==4.2.1
	touch $@

# The detectors go in without their dependencies, which conflict and include cloud clients.
# The first line has what their imports need.
.venv-frameworks/.installed:
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install --quiet --no-compile torch==2.14.1 torchvision==0.29.1 \
		paddlepaddle==2.6.2 numpy==1.26.4 scipy==1.13.1 pandas==2.3.3 matplotlib==3.10.9 seaborn==0.13.2 \
		opencv-python-headless==4.11.0.86 scikit-learn==1.6.1 pycocotools==2.0.11 setuptools==80.9.0 \
		psutil==7.2.2 pyyaml==6.0.3 requests==2.34.2 six==1.17.0 tqdm==4.70.1 \
		addict==2.4.0 rich==14.0.0 termcolor==3.1.0 yapf==0.43.0 polars==2.2.0
	.venv-frameworks/bin/pip install --quiet --no-compile --no-deps yolov5==7.0.14 ultralytics==8.4.190 \
		mmdet==3.3.0 mmyolo==0.6.0 mmengine==0.10.7 paddledet==2.6.0 onnx==1.17.0
	touch $@
