# One image for every service. From the repository's root: docker build -f deploy/Dockerfile -t sabar .
FROM node:24-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS build
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
RUN pip install --no-cache-dir uv && python -m venv /opt/sabar
COPY . /source
# Building the wheel builds the web app. As a constraint, the lock pins versions and adds no test tool.
RUN uv pip install --python /opt/sabar --no-cache --compile-bytecode -c /source/requirements.lock /source

FROM python:3.11-slim-bookworm
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap libseccomp2 tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --no-create-home --home-dir /tmp sabar \
 && (python -m compileall -q /usr/local/lib/python3.11 || true)
COPY --from=build /opt/sabar /opt/sabar
ENV PATH=/opt/sabar/bin:$PATH HOME=/tmp SABAR_HTTP_HOST=0.0.0.0 SABAR_HTTP_PORT=8080
USER 10001:10001
EXPOSE 8080
# tini reaps what a killed sandbox leaves behind.
ENTRYPOINT ["tini", "--", "sabar"]
CMD ["--help"]
