FROM python:3.12-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY stream_monitor /source/stream_monitor
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[fast]" \
    && useradd --create-home --uid 1000 monitor \
    && install -d -o monitor /data

USER monitor
WORKDIR /data
ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/home/monitor/kernels
# Compiled now, so that a new container is judging within seconds.
RUN python -c "from stream_monitor import Config, engine; engine.compile_kernels(Config())"

ENTRYPOINT ["stream-monitor"]
CMD ["run"]
