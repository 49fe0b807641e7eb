"""What a scene measures, and how its real planes are ordered.

Each member of a stack gives its diagonal powers first and then, if it is coherent, the real and the imaginary part
of each element above the diagonal, row by row. Coherent quad-pol is T3. All else is the plain covariance of
`channels`, with no sqrt(2).
"""

from __future__ import annotations

from dataclasses import dataclass

QUAD = ("HH", "HV", "VV")


@dataclass(frozen=True)
class Mode:
    channels: tuple[str, ...]
    coherent: bool = True  # False when there are intensities only
    members: int = 1  # dates or frequencies in a stack

    @property
    def size(self) -> int:
        return len(self.channels)

    @property
    def planes_per_member(self) -> int:
        return self.size**2 if self.coherent else self.size

    @property
    def planes(self) -> int:
        return self.members * self.planes_per_member
