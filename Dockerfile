FROM python:3.14-slim

# The default torch on Linux has CUDA and is several gigabytes. For a small image without it, build
# with TORCH_INDEX set to the index of CPU builds that PyTorch's installation page gives.
ARG TORCH_INDEX=
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

WORKDIR /source
COPY constraints.txt ./
RUN pip install --constraint constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

COPY pyproject.toml README.md ./
COPY backend backend
COPY frontend frontend
COPY worker worker
RUN pip install --constraint constraints.txt .

# A new named volume takes its owner from this folder.
RUN useradd --uid 10001 --create-home shiftwatch && install -d -o shiftwatch -m 700 /data
USER 10001
WORKDIR /home/shiftwatch
ENV SHIFTWATCH_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
CMD ["shiftwatch", "serve", "--host", "0.0.0.0"]
