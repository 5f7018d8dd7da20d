# docker compose -f docker/compose.yaml build cpu      builds the image that a config names
# docker compose -f docker/compose.yaml run --rm cuda  opens a Python in it, with the GPUs
services:
  cpu:
    image: reprogate-cpu
    build:
      context: .
      dockerfile: cpu.Dockerfile
      args:
        BASE: ${BASE:-python:3.11-slim-bookworm}
    command: python3
    network_mode: none

  cuda:
    image: reprogate-cuda
    profiles: [cuda]
    build:
      context: .
      dockerfile: cuda.Dockerfile
      args:
        BASE: ${BASE:-python:3.11-slim-bookworm}
    command: python3
    network_mode: none
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
