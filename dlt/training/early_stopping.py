"""The tutorial's patience rule. Steps count minibatches from 0."""

import math
from dataclasses import dataclass

SIGNIFICANT = 0.995  # a new best earns more patience only below this share of the old one
PATIENCE_GROWTH = 2


@dataclass
class EarlyStopping:
    """Stop after step `patience`, unless progress on the validation set has put that off."""

    patience: int
    best_error: float = math.inf

    def observe(self, step: int, error: float) -> bool:
        """Take note of the validation `error` after `step`. Return whether it is a new best."""
        if not error < self.best_error:
            return False
        # Dividing keeps the margin on the right side for a score that is negative.
        margin = SIGNIFICANT if self.best_error >= 0 else 1 / SIGNIFICANT
        if error < margin * self.best_error:
            self.patience = max(self.patience, PATIENCE_GROWTH * step)
        self.best_error = error
        return True
