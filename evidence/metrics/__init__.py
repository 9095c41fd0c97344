"""What each metric is. Readers, plans, the engine and the pages all ask here."""

from evidence.metrics.table import METRICS, TOOL_ERROR, Kind, Metric, Scope, family, metric_named

__all__ = ["METRICS", "TOOL_ERROR", "Kind", "Metric", "Scope", "family", "metric_named"]
