"""The tables by title. A new one is a module that yields rows, and a line here."""

from collections.abc import Callable, Iterable

from scoreboard.row import Row
from scoreboard.tables import decoders, divergence, encoders, fusion, layer, operators, speculation
from scoreboard.venue import Venue

TABLES: dict[str, Callable[[Venue], Iterable[Row]]] = {
    "One LLaMA layer": layer.rows,
    "One LLaMA layer, fused against unfused": fusion.rows,
    "Single operators": operators.rows,
    "Decoders, weights as stored": decoders.stored_rows,
    "Decoders, quantised": decoders.quantised_rows,
    "Other families and lengths": decoders.other_rows,
    "Decoders, with both sides kept to AVX2": decoders.avx2_rows,
    "KL divergence from float32": divergence.rows,
    "Speculative decoding": speculation.rows,
    "An encoder": encoders.rows,
}
