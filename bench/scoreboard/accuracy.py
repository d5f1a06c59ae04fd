"""The one measure of error that every contestant is held to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TOLERANCE = 1e-5


def relative_error(output: Array, reference: Array) -> float:
    difference = output.reshape(reference.shape) - reference
    return float(np.linalg.norm(difference) / np.linalg.norm(reference))


def is_accurate(error: float) -> bool:
    return error <= TOLERANCE  # False for NaN.
