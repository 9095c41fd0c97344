FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /tools && /tools/bin/pip install --require-hashes --no-deps -r requirements.txt
COPY . .
# The pins also hold the test tools, so here they only constrain what the wheel needs.
RUN /tools/bin/python -m build --wheel --no-isolation --outdir /wheel \
    && grep -oE '^[a-z][^ ]*==[^\]*' requirements.txt > /wheel/pins.txt \
    && python -m venv /opt/rackproof \
    && /opt/rackproof/bin/pip install --constraint /wheel/pins.txt /wheel/*.whl

FROM python:3.12-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends \
        curl fontconfig fonts-dejavu-core fonts-wqy-microhei libharfbuzz-subset0 libpango-1.0-0 \
        libpangoft2-1.0-0 openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home rackproof \
    && install --directory --owner rackproof /data
COPY --from=build /opt/rackproof /opt/rackproof
ENV PATH=/opt/rackproof/bin:$PATH RACKPROOF_DATA=/data
USER rackproof
WORKDIR /data
EXPOSE 8000
CMD ["rackproof", "web", "--host", "0.0.0.0"]
