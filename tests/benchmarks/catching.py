"""How many defects a detector catches. The peers' script uses this too, so it needs only NumPy."""

import numpy as np

RANKED_RATES = (0.01, 0.02, 0.03)


def catching(scores, defective, threshold):
    """Ranked: at the thresholds that all but RANKED_RATES of these good images pass. Delivered: at `threshold`."""
    scores, defective = np.asarray(scores), np.asarray(defective)
    defects, good = scores[defective], scores[~defective]
    return {
        "Ranked": float(np.mean(defects[:, None] > np.quantile(good, 1 - np.array(RANKED_RATES)))),
        "Delivered": float(np.mean(defects > threshold)),
        "False alarms": float(np.mean(good > threshold)),
    }
