# An environment for `image = "reprogate-cuda"`: a CUDA build of torch, and onnxruntime-gpu.
#   docker build -f docker/cuda.Dockerfile -t reprogate-cuda docker
# NVIDIA's wheels bring CUDA and the engine brings the driver.
# BASE needs python3 with venv, and libstdc++.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE} AS build

# To build with no network, fill wheels/ and pass PIP_NO_INDEX=1.
ARG PIP_NO_INDEX=0
COPY wheels /wheels
COPY cuda.requirements.txt /requirements.txt
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --find-links /wheels -r /requirements.txt

FROM ${BASE}
COPY --from=build /opt/venv /opt/venv
# ONNX Runtime does not look inside NVIDIA's wheels by itself.
RUN find /opt/venv/lib -type d -path '*/nvidia/*/lib' > /etc/ld.so.conf.d/nvidia-wheels.conf \
    && ldconfig
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp USER=trainer NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
