"""What every probe gathers and prints. Probes run in a stack's environment, and import no goodtake."""

import json
import sys
from pathlib import Path

import numpy as np

DATASET, PICTURE_ROW = Path(sys.argv[1]), int(sys.argv[2])
LAST_EPISODE = 2


class ProbeTally:
    """The largest normalised values and errors so far, and one row's pictures."""

    def __init__(self):
        self.largest, self.error, self.returned, self.pictures = {}, 0.0, 0, {}

    def add(self, state, actions, returned, original):
        """Take the normalised state and actions, the actions that came back, and those that went in."""
        for key, values in (("observation.state", state), ("action", actions)):
            worst = np.abs(np.asarray(values)).reshape(-1, values.shape[-1]).max(axis=0)
            self.largest[key] = np.maximum(self.largest.get(key, 0), worst)
        self.returned = returned.shape[-1]
        self.error = max(
            self.error, float(np.abs(np.asarray(returned) - original[..., : self.returned]).max())
        )

    def finish(self, also):
        result = {
            "largest_normalised": {key: each.tolist() for key, each in self.largest.items()},
            "largest_error": self.error,
            "returned": self.returned,
            "pictures": {camera: np.asarray(each).tolist() for camera, each in self.pictures.items()},
            "also": also,
        }
        print("\n" + json.dumps(result))
