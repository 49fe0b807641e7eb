"""How samples are brought to the power that the kernel expects, whatever the calibration."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_FLOOR = 1e-7  # of the limit: keeps the compression of an empty pixel finite


@dataclass(frozen=True)
class Scaling:
    scale: float  # brings the training samples to tau = 2
    limit: float  # a sample with more power than this is dimmed to it
    compression: float  # power is raised to 1 - compression

    def power_factor(self, power: np.ndarray) -> np.ndarray:
        """What the power of each sample is multiplied by."""
        relative = power / self.limit
        factor = self.scale / np.maximum(relative, 1)
        return factor * np.clip(relative, _FLOOR, 1) ** -self.compression if self.compression else factor
