# The API and the workers share this image. torch's wheel brings CUDA with it, so the host needs only a driver.
FROM python:3.11-slim

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 1000 nullsight \
    && install -d -o nullsight -g nullsight /bucket /data /secrets

COPY . /source
RUN --mount=type=cache,target=/root/.cache/pip pip install "/source[server]"
COPY --chmod=755 docker/make-secrets.sh /usr/local/bin/make-secrets
COPY --chmod=755 docker/remote-settings.sh /usr/local/bin/remote-settings

USER 1000
ENV NULLSIGHT_DATA=/data PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["nullsight", "api", "--host", "0.0.0.0"]
