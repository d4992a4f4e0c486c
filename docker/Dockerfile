# Build from the repository's root: docker build -f docker/Dockerfile .
ARG BASE=python:3.12-slim
FROM $BASE

# The torch wheels bring CUDA with them, so the one image serves CPUs and GPUs.
# The tracker brings OpenCV's desktop build, whose libraries this image lacks.
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[video]" \
    && pip install --no-cache-dir --force-reinstall --no-deps opencv-python-headless \
    && useradd --uid 1000 --create-home reid \
    && install -d -o reid -g reid -m 700 /workspaces /home/reid/.cache

USER 1000
ENV REID_WORKSPACES=/workspaces REID_HOST=0.0.0.0 HF_HUB_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1
WORKDIR /workspaces
EXPOSE 9090
CMD ["reid", "serve"]
