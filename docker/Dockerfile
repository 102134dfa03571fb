# From the repository's root: docker build -f docker/Dockerfile -t sfg-stream .
FROM debian:bookworm-slim AS build
# Debian removes superseded versions, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY pyproject.toml README.md ./
COPY sfg_stream sfg_stream
COPY nodes nodes
COPY plugins plugins
RUN python3 -m venv /opt/sfg \
    && /opt/sfg/bin/pip install --no-cache-dir . \
    && /opt/sfg/bin/pip uninstall -y pip setuptools
# The wheels' own tests, and second copies of libraries for callers other than CPython.
WORKDIR /opt/sfg/lib/python3.11/site-packages
RUN find numba scipy -type d -name tests -prune -exec rm -r {} + \
    && rm -f onnxruntime/capi/libonnxruntime.so* zstandard/_cffi*.so
COPY docker/entrypoint.sh docker/healthcheck.py docker/precompile.py docker/subscriber.py /opt/sfg/
WORKDIR /opt/sfg
RUN bin/python precompile.py /opt/sfg/kernels

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp sfg \
    && install -d -o sfg /run/sfg /data
COPY --from=build /opt/sfg /opt/sfg
ENV PATH=/opt/sfg/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    SFG_ENDPOINT=ipc:///run/sfg/labels
USER 10001
WORKDIR /data
HEALTHCHECK --interval=15s --timeout=14s --start-period=30s --retries=2 CMD ["python", "/opt/sfg/healthcheck.py"]
ENTRYPOINT ["sh", "/opt/sfg/entrypoint.sh"]
CMD ["--help"]
