"""The parts of test_guest.py that need a new interpreter. Argument: a function's name; its result is printed as JSON.

What has been imported, and when, is part of each scenario, so imports are inside the functions.
"""

import json
import multiprocessing
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

SECONDS_TO_CALL_A_HANG = 60


def data():
    from tests.oracle import generated

    return generated(3000, 3)


def in_forked_child(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function).get(SECONDS_TO_CALL_A_HANG)


def blas_counts():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def fit_as_if_large():
    import jaxlogreg as jl
    from jaxlogreg.rows import eager, engines, memory

    engines.POLICY, memory.SMALL_VALUES = engines.Policy(0, 0, 0), 0
    eager.CACHE_VALUES = 1000
    model = jl.fit(*data(), 1)
    model.predict(np.zeros((200_000, 3)))  # enough rows for the pool
    return model


def usage():
    return {
        "compiled": "jaxlogreg.rows.windows" in sys.modules,
        "our threads": sum(thread.name.startswith("jaxlogreg") for thread in threading.enumerate()),
    }


def every_entry_point():
    import jaxlogreg as jl

    model, (x, y) = fit_as_if_large(), data()
    fits = [
        model.coef,
        jl.fit(dict(zip("abc", x.T)), y, 1, device="cpu").coef,
        jl.fit_stream(lambda: [(x, y)], alpha=1).coef,
        jl.fit_many(x, np.column_stack([y, y]), 1).coef[1],
    ]
    refusals = []
    for needs_jax in (lambda: jl.train(x, y, 5), lambda: jl.solve(x, y), lambda: jl.sigmoid(x)):
        try:
            needs_jax()
        except RuntimeError as error:
            refusals.append(str(error))
    return {"fits": fits, "probabilities": model.predict_proba(x[:5])[:, 1], "refusals": refusals}


def fork_after_compiling():
    from jaxlogreg.runtime.threads import blas_limits, blas_threads

    fit_as_if_large()
    found = {"parent compiled": usage()["compiled"], "blas before": blas_counts()}
    holding = threading.Event()

    def hold_locks():
        with blas_threads.one():
            with blas_limits._lock:
                holding.set()
                time.sleep(0.2)  # the fork begins meanwhile
            threading.Event().wait()

    threading.Thread(target=hold_locks, daemon=True).start()
    holding.wait()
    return found | {"child": in_forked_child(every_entry_point), "blas in child": in_forked_child(blas_counts)}


def train():
    import jaxlogreg as jl
    from tests.oracle import TX, TY

    return float(jl.train(TX, TY, 100, 1.0).accuracy[-1])


def start_jax_and_train():
    import jax

    jax.devices()
    return train()


def first_import_in_child():
    import jax

    found = {
        "trained before JAX started": in_forked_child(train),
        "trained on the child's own JAX": in_forked_child(start_jax_and_train),
    }
    jax.numpy.ones((500, 500)).sum().block_until_ready()
    assert "jaxlogreg" not in sys.modules
    return found | {"child": in_forked_child(every_entry_point)}


def fitted_coef():
    return fit_as_if_large().coef


def fork_during_import():
    fitter = threading.Thread(target=fitted_coef)
    fitter.start()
    while "jax" not in sys.modules and fitter.is_alive():
        time.sleep(0.001)
    assert not hasattr(sys.modules["jax"], "jit")
    coef = in_forked_child(fitted_coef)
    fitter.join()
    return coef


def scipy_loaded_midway():
    import jaxlogreg as jl
    from jaxlogreg.runtime.threads import blas_threads, in_parallel

    jl.fit({"x": np.arange(8.0)}, np.arange(8) % 2).predict({"x": np.arange(8.0)})
    found = {"before": blas_counts()}
    with blas_threads.one():
        import scipy.linalg  # noqa: F401

        found["during"] = next(in_parallel(lambda _: blas_counts(), range(2)))
    return found | {"after": blas_counts()}


def under_threadpoolctl():
    with threadpool_limits(1):
        model = fit_as_if_large()
    found = {"coef": model.coef, "limited": usage()}
    fit_as_if_large()
    return found | {"afterwards": usage()}


def count_threads():
    coef = fitted_coef()
    names = [(thread / "comm").read_text() for thread in Path("/proc/self/task").iterdir()]
    found = {"xla threads": names.count("tf_XLAEigen\n"), "variable left set": "PJRT_NPROC" in os.environ}
    return found | usage() | {"coef": coef}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](), default=np.ndarray.tolist))
