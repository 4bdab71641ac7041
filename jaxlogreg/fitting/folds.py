"""Dealing rows into folds. scikit-learn's splitters take longer to import than most searches take to run."""

import numpy as np

from ..data.problem import Problem

Split = tuple[np.ndarray, np.ndarray]  # the training rows and the held-out rows


def shuffled_splits(problem: Problem, folds: int, seed: int) -> list[Split]:
    """Of the rows that have weight. Clusters stay whole; without them, each fold gets its share of each class."""
    table = problem.rows_in_memory.table
    rows = np.arange(problem.rows.count) if table.weights is None else np.flatnonzero(table.weights[0])
    if table.cluster is not None:
        clusters, cluster_of_row = np.unique(table.cluster[0, rows], return_inverse=True)
        fold_of_row = dealt(np.zeros(len(clusters), bool), folds, seed, "clusters")[cluster_of_row]
    else:
        has_classes = "trials" not in problem.given and not problem.proportions
        labels = np.asarray(table.y[0])[rows] if has_classes else np.zeros(len(rows), bool)
        fold_of_row = dealt(labels, folds, seed, "rows")
    return [(rows[fold_of_row != fold], rows[fold_of_row == fold]) for fold in range(folds)]


def dealt(kinds: np.ndarray, folds: int, seed: int, what: str) -> np.ndarray:
    """Each item's fold, when they are shuffled, sorted by kind and dealt like cards."""
    if folds > len(kinds):
        raise ValueError(
            f"There are {folds:,} folds, but only {len(kinds):,} {what}. Use fewer folds, or give alpha a value."
        )
    shuffled = np.random.default_rng(seed).permutation(len(kinds))
    fold_of_item = np.empty(len(kinds), np.intp)
    fold_of_item[shuffled[np.argsort(kinds[shuffled], kind="stable")]] = np.arange(len(kinds)) % folds
    return fold_of_item
