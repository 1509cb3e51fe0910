# The general agent, as a server or a worker. Build it from the repository's root. See docs/fleet.md.
FROM node:24-bookworm AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /packed
WORKDIR /opt/tsmanus
RUN npm install /packed/tsmanus-*.tgz bullmq@6 ioredis@6 mysql2@3 pg@8

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates python3 \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node /data
COPY --from=build /opt/tsmanus /opt/tsmanus
ENV PATH=/opt/tsmanus/node_modules/.bin:$PATH
USER node
WORKDIR /data
ENTRYPOINT ["tsmanus"]
