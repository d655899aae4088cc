"""Lists the backends. A new one is a module here and a row of the table."""

from otel_evals.pull.backends.base import Backend
from otel_evals.pull.backends.jaeger import Jaeger
from otel_evals.pull.backends.langfuse import Langfuse
from otel_evals.pull.backends.mlflow import Mlflow
from otel_evals.pull.backends.phoenix import Phoenix
from otel_evals.pull.backends.tempo import Tempo

BACKENDS: dict[str, type[Backend]] = {
    "jaeger": Jaeger,
    "tempo": Tempo,
    "langfuse": Langfuse,
    "phoenix": Phoenix,
    "mlflow": Mlflow,
}
