FROM python:3.13-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/askrelay \
    && /opt/askrelay/bin/pip install --no-cache-dir --constraint constraints.txt '.[meaning]'

FROM python:3.13-slim
RUN useradd --uid 10001 --home-dir /data askrelay && install -d -o askrelay -g askrelay /data
COPY --from=build /opt/askrelay /opt/askrelay
ENV PATH=/opt/askrelay/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    ASKRELAY_HOST=0.0.0.0 \
    ASKRELAY_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8750
CMD ["askrelay", "up"]
