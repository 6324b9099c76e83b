"""The station's figures for Prometheus."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from edge_runtime.config.station import MonitoringConfig
from edge_runtime.errors import BeltsightError
from edge_runtime.events.state import CameraState, CameraStatus, Stats
from edge_runtime.model.inspection import VerdictName


def require_prometheus() -> Any:
    """The client library. Raises BeltsightError."""
    try:
        import prometheus_client
        import prometheus_client.core
    except ImportError as error:
        raise BeltsightError("prometheus_port needs its library: pip install 'beltsight[prometheus]'.") from error
    return prometheus_client


class PrometheusServer:
    """Serves the figures last given to `show`, which are also those on MQTT."""

    def __init__(self, config: MonitoringConfig) -> None:
        self._library = require_prometheus()
        self._latest: tuple[Stats, Sequence[CameraStatus], bool] | None = None
        registry = self._library.CollectorRegistry()
        registry.register(self)
        self._library.ProcessCollector(registry=registry)
        host, port = config.prometheus_host, config.prometheus_port
        try:
            self._server, _ = self._library.start_http_server(port, addr=host, registry=registry)
        except OSError as error:
            raise BeltsightError(f"Cannot listen on {host}:{port} ({error}). Set another prometheus_port.") from error

    def show(self, stats: Stats, cameras: Sequence[CameraStatus], connected: bool) -> None:
        """Replace the figures."""
        self._latest = (stats, cameras, connected)

    def close(self) -> None:
        """Stop serving."""
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Any]:
        """Called by the library at each scrape."""
        if self._latest is None:
            return
        families: dict[str, Any] = {}
        for name, labels, value in _figures(*self._latest):
            if value is not None:
                labels = {"station": self._latest[0].station} | labels
                core = self._library.core
                kind = core.CounterMetricFamily if name.endswith("_total") else core.GaugeMetricFamily
                family = families.setdefault(name, kind(f"beltsight_{name}", name.replace("_", " "), labels=labels))
                family.add_metric(list(labels.values()), value)
        yield from families.values()


def _figures(
    stats: Stats, cameras: Sequence[CameraStatus], connected: bool
) -> Iterator[tuple[str, dict[str, str], float | None]]:
    for status in cameras:
        camera, rates = {"camera": status.camera}, stats.cameras[status.camera]
        yield "frames_inspected_total", camera, status.inspected
        yield "frames_not_inspected_total", camera, status.not_inspected
        yield "belt_inspected_mm", camera, status.inspected_mm
        yield "belt_not_inspected_mm", camera, status.not_inspected_mm
        yield "defects_total", camera, status.defects
        for state in get_args(CameraState):
            yield "camera_state", camera | {"state": state}, status.state == state
        for quantile, latency_ms in (("0.5", rates.latency_p50_ms), ("0.99", rates.latency_p99_ms)):
            yield "latency_seconds", camera | {"quantile": quantile}, latency_ms and latency_ms / 1000
        yield "drift", camera, rates.drift
        if objects := rates.objects:
            yield "objects_per_minute", camera, objects.per_minute
            yield "objects_yield", camera, objects.good_share
            for verdict in get_args(VerdictName):
                yield "objects_total", camera | {"verdict": verdict}, getattr(objects, verdict)
            for name, each in objects.classes.items():
                yield "objects_of_class_total", camera | {"class": name}, each.count
                yield "object_mean_size_px", camera | {"class": name}, each.mean_size_px
                yield "object_mean_size_mm", camera | {"class": name}, each.mean_size_mm
    yield "broker_connected", {}, connected
    yield "outbox_events", {}, stats.outbox.depth
    yield "outbox_bytes", {}, stats.outbox.bytes
    yield "events_lost_total", {}, stats.outbox.events_lost
    yield "pictures_dropped_total", {}, stats.outbox.pictures_dropped
    yield "disk_full", {}, stats.outbox.disk_full
    yield "warnings", {}, len(stats.warnings)
    if stats.reject:
        yield "reject_connected", {}, stats.reject.connected
        for outcome in ("sent", "late", "failed"):
            yield "reject_signals_total", {"outcome": outcome}, getattr(stats.reject, outcome)
