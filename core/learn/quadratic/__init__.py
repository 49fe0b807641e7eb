"""The transfer LS-SVM of Doz, Ren, Ovarlez and Couillet (ICASSP 2023). Equation numbers are the paper's."""

from .estimator import LABELS, QuadraticLSSVM
from .findings import FIGURES
from .phase_averaged import LinearPredictor, PhaseAveragedKernel
from .polynomial import FoldedPredictor, PolynomialKernel

__all__ = [
    "FIGURES",
    "LABELS",
    "FoldedPredictor",
    "LinearPredictor",
    "PhaseAveragedKernel",
    "PolynomialKernel",
    "QuadraticLSSVM",
]
