# An environment for `image = "reprogate-cpu"`. It holds the reference stack, and no reprogate.
#   docker build -f docker/cpu.Dockerfile -t reprogate-cpu docker
# BASE needs python3 with venv, and libstdc++.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE} AS build

# To build with no network, fill wheels/ and pass PIP_NO_INDEX=1.
ARG PIP_NO_INDEX=0
COPY wheels /wheels
COPY cpu.requirements.txt /requirements.txt
# pip would take torch's CUDA build, where uv knows the index that has the CPU one.
RUN python3 -m venv /opt/venv && . /opt/venv/bin/activate \
    && if [ "$PIP_NO_INDEX" = 0 ]; then \
        pip install --no-cache-dir --target /tmp/uv uv \
        && /tmp/uv/bin/uv pip install --compile-bytecode --torch-backend cpu -r /requirements.txt; \
    else \
        pip install --no-cache-dir --find-links /wheels -r /requirements.txt; \
    fi

FROM ${BASE}
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp USER=trainer
USER 10001:10001
