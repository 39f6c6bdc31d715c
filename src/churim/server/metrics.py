"""Prometheus metrics. They are open to all, so none counts or names documents."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.queued = Gauge("churim_queue_tokens", "Tokens of the admitted requests.", registry=registry)
        self._requests = Counter("churim_requests", "Finished requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram("churim_request_seconds", "Time to answer.", ["route"], registry=registry)

    def finished(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        if status < 400:
            self._seconds.labels(route).observe(seconds)
