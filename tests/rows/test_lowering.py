"""What would run on a GPU, checked without one."""

import re

import jax
import numpy as np
import pytest
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg import training
from jaxlogreg.descent.batches import Rows
from jaxlogreg.descent.rules import Rule, State
from jaxlogreg.likelihoods import likelihood_of
from jaxlogreg.rows.blocks import StoredBlock, Work
from jaxlogreg.rows.categorical import Categorical, Category
from jaxlogreg.rows.placement import Placement
from jaxlogreg.rows.sharded import sum_shards
from jaxlogreg.solvers import kernels

X, Y = np.ones((600, 40), np.float32), np.ones(600, np.float32)


def for_cuda(function, *args, **options):
    text = jax.export.export(function, platforms=["cuda"])(*args, **options).mlir_module()
    assert "callback" not in text
    return text


def assert_full_precision(text):
    products = re.findall(r"stablehlo.dot_general.*", text)
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in each for each in products)


def sweep(x, kernel, classes):
    likelihood = likelihood_of(classes)
    placement = Placement(StoredBlock(x, Y[None]), jax.devices("cpu"), np.zeros(40), {})
    table, rows, size = placement.placed(slice(0, 600), Work(likelihood.logits))
    theta, kernel = np.zeros((1, likelihood.logits, 41)), kernels.bound(kernel, likelihood)
    return table, rows, np.zeros(40), (theta,), kernel, placement.mesh, size, np.dtype(np.float32)


@pytest.mark.parametrize(
    "kernel, classes",
    [
        (kernels.loss_and_gradient, 5),
        (kernels.loss_gradient_and_hessian, 2),
        (kernels.hessian, 5),
        (kernels.hessian_factors, 5),
    ],
)
def test_sweeps_avoid_tf32_and_reduce_once(kernel, classes):
    with jax.enable_x64():
        text = for_cuda(sum_shards, *sweep(X, kernel, classes))
    assert_full_precision(text)
    assert text.count("stablehlo.all_reduce") == 1


def test_products_with_a_vector_need_no_matrix_product():
    with jax.enable_x64():
        text = for_cuda(sum_shards, *sweep(X, kernels.loss_and_gradient, 2))
    assert "dot_general" not in text and text.count("stablehlo.all_reduce") == 1


def test_a_sparse_sweep_lowers():
    with jax.enable_x64():
        assert "scatter" in for_cuda(sum_shards, *sweep(sparse.csr_array(X), kernels.loss_and_gradient, 2))


def test_a_sweep_of_categories_avoids_tf32():
    categories = [Category(np.arange(600) % 15, start + np.arange(15)) for start in (10, 25)]
    x = Categorical.of(X[:, :10], np.arange(10), categories, 40)
    with jax.enable_x64():
        text = for_cuda(sum_shards, *sweep(x, kernels.loss_gradient_and_hessian, 2))
    assert_full_precision(text)
    assert "scatter" in text and text.count("stablehlo.all_reduce") == 1


def test_train_and_solve_avoid_tf32():
    rows, three_classes = Rows(X, Y, 600, 1000, jl.gradient), State(jl.Params(X[:40, :3], Y[:3]))
    assert_full_precision(for_cuda(training.descend, Rule(Y[0], None, None), three_classes, rows, None, epochs=40))
    assert_full_precision(for_cuda(jl.solve, X, Y, 1.0))
