"""Write the generated samples in data/. The seeds are fixed, so the files never change."""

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


def recovery_table() -> str:
    """Patients sent home from hospital. A follow-up call lowers their risk, but goes mostly to the sickest."""
    rng, rows = np.random.default_rng(11), 900
    age = rng.integers(25, 91, rows)
    sex = rng.choice(["female", "male"], rows)
    ward = rng.choice(["medical", "surgical", "cardiac"], rows, p=[0.5, 0.3, 0.2])
    severity = rng.normal(5, 1.8, rows).clip(0, 10).round(1)
    called = (0.7 * (severity - 5) + rng.logistic(size=rows) > 0).astype(int)
    logit = -1.9 + 0.45 * (severity - 5) - 0.7 * called + 0.0011 * (age - 48) ** 2 + 0.5 * (sex == "male")
    logit += 0.6 * (ward == "cardiac") - 0.3 * (ward == "surgical")
    readmitted = (logit + rng.logistic(size=rows) > 0).astype(int)
    recorded = np.where(rng.random(rows) < 0.03, "NA", severity.astype(str))
    patients = [f"P{number:04}" for number in range(1, rows + 1)]
    lines = [",".join(map(str, row)) for row in zip(patients, age, sex, ward, recorded, called, readmitted)]
    return "\n".join(["patient,age,sex,ward,severity,called,readmitted", *lines, ""])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parent.parent / "data")
    folder = parser.parse_args().output
    (folder / "generated_police.txt").write_text(police_table(), newline="\n")
    (folder / "generated_boundary.csv").write_text(boundary_table(), newline="\n")
    (folder / "generated_recovery.csv").write_text(recovery_table(), newline="\n")
