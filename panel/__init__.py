"""The dock panel: a thin view of core/labelling. Only the desktop imports it."""
