# Build from the repository's root: docker build -f docker/Dockerfile -t ctxrank .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/ctxrank \
    UV_PYTHON_DOWNLOADS=never \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
WORKDIR /src
# Dependencies first, so that a change of code does not fetch them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY plugin plugin
COPY es_mappings es_mappings
COPY ctxrank ctxrank
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home ctxrank && install -d -o ctxrank -g ctxrank -m 700 /data
COPY --from=build /opt/ctxrank /opt/ctxrank
ENV PATH=/opt/ctxrank/bin:$PATH \
    CTXRANK_DATA=/data \
    CTXRANK_PORT=9280
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 9280 9281
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['CTXRANK_PORT'])); c.request('GET', '/_ctxrank/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["ctxrank"]
CMD ["serve", "--host", "0.0.0.0"]
