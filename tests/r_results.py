"""What R gives on the real data sets: glm, sandwich, brglm2, nnet and glmnet, converged far past their defaults.

r_results.R writes the file.
"""

import json
from pathlib import Path

R = json.loads(Path(__file__).with_suffix(".json").read_text())
