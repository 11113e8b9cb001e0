# Workers for Dataflow and Flink; see docs/scale.md.
#   docker build --target worker .
#   docker build --target zed .            with Stereolabs' ZED SDK, for SVO files
#   --build-arg WEIGHTS="flow tracker"     holds the default weights of RAFT and CoTracker3 (non-commercial)
ARG CUDA_IMAGE=nvidia/cuda:12.8.1-base-ubuntu24.04
ARG ZED_IMAGE=stereolabs/zed:5.4-devel-cuda12.8-ubuntu22.04

FROM apache/beam_python3.11_sdk:2.78.0 AS beam
FROM astral/uv:0.13.15 AS uv

# Everything lands in /opt, so that both targets get the same Python whatever their Ubuntu has.
FROM ${CUDA_IMAGE} AS packages
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/*
COPY --from=uv /uv /usr/local/bin/uv
ENV UV_PYTHON_INSTALL_DIR=/opt/python UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 \
    VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH TORCH_HOME=/opt/weights/torch HF_HOME=/opt/weights/hub
COPY requirements-image.txt /opt/
RUN uv venv --managed-python --python 3.11 --seed /opt/venv && uv pip install -r /opt/requirements-image.txt
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY . /source
ARG WEIGHTS=""
RUN uv pip install --constraints /opt/requirements-image.txt "/source[cotracker,bootstapir,sam2,depth,poses,ros,gcp,s3]" \
    && uv pip install --no-deps git+https://github.com/google-deepmind/tapnet.git@c2cbab81cc06092b5f05bfe2da7bfec54e2079c9 \
    && python -c "import os, motionshards.models.bootstapir, motionshards.models.cotracker3, motionshards.settings; \
gpu = motionshards.settings.Settings(preset='gpu'); \
[motionshards.models.table.weights_sha256(role, gpu) for role in os.environ['WEIGHTS'].split()]"

FROM ${ZED_IMAGE} AS zed
COPY --from=packages /opt /opt
# Without the RUN_ variable, Beam's boot makes a new environment that sees none of these packages.
# Dataflow mounts the GPU's driver at /usr/local/nvidia.
ENV PATH=/opt/venv/bin:$PATH TORCH_HOME=/opt/weights/torch HF_HOME=/opt/weights/hub \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,video,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64:$LD_LIBRARY_PATH
WORKDIR /tmp
RUN PIP_CONSTRAINT=/opt/requirements-image.txt python /usr/local/zed/get_python_api.py \
    && python -m pip show pyzed
ENTRYPOINT ["/opt/apache/beam/boot"]

FROM ${CUDA_IMAGE} AS worker
# --compile needs a compiler.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates g++ \
    && rm -rf /var/lib/apt/lists/*
COPY --from=packages /opt /opt
ENV PATH=/opt/venv/bin:$PATH TORCH_HOME=/opt/weights/torch HF_HOME=/opt/weights/hub \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:$LD_LIBRARY_PATH
ENTRYPOINT ["/opt/apache/beam/boot"]
