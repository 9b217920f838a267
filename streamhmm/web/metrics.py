"""The service's counts, for Prometheus. No label grows with the number of streams."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streamhmm.inference.commits import REASONS
from streamhmm.web.watched import Watched


class Metrics(Collector):
    """Reads the counts each time that they are asked for."""

    def __init__(self, service: Watched) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        fleet, out = service.fleet, service.fleet.out
        yield CounterMetricFamily("streamhmm_messages", "Messages received", service.received)
        yield _counter(
            "readings", "Messages not refused, by what came of them", "outcome", out.outcomes
        )
        yield _counter("refusals", "Problems reported", "cause", out.refusals)
        yield _counter(
            "commits", "States committed", "reason", {r: out.reasons[r] for r in REASONS}
        )
        bounds = [str(2**bits - 1) for bits in range(len(out.lags) - 1)] + ["+Inf"]
        buckets = list(zip(bounds, accumulate(out.lags), strict=True))
        yield HistogramMetricFamily(
            "streamhmm_lag_steps", "Steps until commit", buckets, out.total_lag
        )
        gauges = {
            "outbox_messages": ("Committed and not yet published", service.outbox_depth),
            "streams": ("Streams known", service.config.max_streams - fleet.room),
            "streams_in_memory": ("Streams held in memory", len(fleet.resident)),
            "connected": ("1 while connected and subscribed", service.online),
        }
        for name, (text, value) in gauges.items():
            yield GaugeMetricFamily(f"streamhmm_{name}", text, value)


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"streamhmm_{name}", text, labels=[label])
    for value, count in counts.items():
        family.add_metric([str(value)], count)
    return family
