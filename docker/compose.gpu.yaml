# docker compose -f compose.yaml -f compose.gpu.yaml up --detach
services:
  heavy-worker:
    environment:
      # An error, and not a slow training on the CPU, if the GPU does not reach the container.
      REID_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
