"""The one measure of error that every contestant's output is held to."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TOLERANCE = 1e-5
MODEL_TOLERANCE = 1e-4
ANY_ERROR = math.inf  # For a contestant whose error is shown, and not held against it.


def is_within(error: float | None, tolerance: float) -> bool:
    return error is None or error <= tolerance  # False for NaN.


@dataclass(frozen=True)
class Expected:
    output: Array | None = None  # In float64, where the row has an output to check.
    tolerance: float = TOLERANCE

    def error_of(self, output: Array) -> float | None:
        if self.output is None:
            return None
        difference = output.reshape(self.output.shape) - self.output
        return float(np.linalg.norm(difference) / np.linalg.norm(self.output))
