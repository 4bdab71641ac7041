"""Write the two generated samples in data/. The seeds are fixed, so the files never change."""

import argparse
from pathlib import Path

import numpy as np


def police_table() -> str:
    """Thirty evenings at a restaurant: busy, cool evenings tend to end with a call to the police."""
    rng = np.random.default_rng(7)
    reservations = rng.integers(1, 31, 30)
    temperature = rng.integers(8, 29, 30)
    tourists = np.clip(reservations // 4 + rng.integers(0, 7, 30), 1, None)
    logit = 0.4 * reservations - 0.25 * temperature + 0.15 * tourists - 1.5
    police = (logit + 1.5 * rng.logistic(size=30) > 0).astype(int)
    rows = [("Reservations", "Temperature", "Tourists", "Police"), *zip(reservations, temperature, tourists, police)]
    return "".join(f"{a:<14}{b:<14}{c:<10}{label}\n" for a, b, c, label in rows)


def boundary_table() -> str:
    """Two overlapping clouds of fifty points in the unit square, sorted by label."""
    rng = np.random.default_rng(3)
    clouds = {1: rng.normal([0.36, 0.3], 0.16, (50, 2)), 0: rng.normal([0.66, 0.68], 0.16, (50, 2))}
    return "".join(f"{a:.5f},{b:.5f},{label}\n" for label, cloud in clouds.items() for a, b in cloud)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parent.parent / "data")
    folder = parser.parse_args().output
    (folder / "generated_police.txt").write_text(police_table(), newline="\n")
    (folder / "generated_boundary.csv").write_text(boundary_table(), newline="\n")
