"""One of the two processes in test_processes.py. Arguments: its rank, the port, and "finish" or "die"."""

import datetime
import json
import os
import sys

import jax
import numpy as np
from jax._src.lib import xla_client
from scipy import sparse

import jaxlogreg as jl
from tests.oracle import generated

rank, address, ending = int(sys.argv[1]), f"127.0.0.1:{sys.argv[2]}", sys.argv[3]

# JAX has no public setting for the interface that its CPU collectives listen on.
make_collectives = xla_client._xla.make_gloo_tcp_collectives
xla_client._xla.make_gloo_tcp_collectives = lambda **options: make_collectives(**options, hostname="127.0.0.1")
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_transfer_guard", "disallow")
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address, heartbeat_timeout_seconds=10)


def share(rows, classes):
    x, y = generated(rows, 4, classes, raw=True)
    mine = np.split(np.argsort(y, kind="stable"), [rows // 10])[rank]  # unequal, and rank 0 sees one class
    return x[mine], y[mine], mine


x, y, mine = share(900, 3)
calls = []


def chunks():
    calls.append(1)
    if ending == "die" and rank == 1 and len(calls) == 3:
        os._exit(9)
    return [(x, y)]


found = {"stream": jl.fit_stream(chunks, alpha=1, distributed=True).coef}
found["errors"] = jl.fit(x, y, weights=1 + mine % 3, cluster=mine % 20, distributed=True).covariance
found["large"] = jl.fit(*share(60_000, 2)[:2], distributed=True).coef
found["lasso"] = jl.fit(sparse.csr_array(x), y, 20, 1, distributed=True).coef
frame = {"a": x[:, 0], "g": np.where(mine % 2, "odd", f"even{rank}"), "y": y == 0}
found["firth"] = jl.fit_formula(
    "y ~ a + g", frame, firth=True, intervals="profile", distributed=True
).statistics.intervals
found["levels"] = jl.fit({"a": x[:, 0], "g": (mine % 26).astype(str)}, y == 0, 1, distributed=True).coef
assert "jaxlogreg.rows.categorical_products" in sys.modules
design = {"survey_weights": 1 + mine % 3, "strata": mine % 4, "distributed": True}
found["clusters in strata"] = jl.fit(x, y == 0, link="probit", cluster=mine % 7, **design).summary().table.to_numpy()
found["soft"] = jl.fit(x, (np.eye(3)[y] + 1) / 4, proportions=True, **design).covariance
found["quasi"] = jl.fit(x, y, trials=2, link="cloglog", cov="quasi", distributed=True).covariance
ordinal = jl.fit(x, y, ordinal=True, term_tests=True, distributed=True).summary()
found["ordinal"] = np.append(ordinal.table["z"], ordinal.proportional_odds["statistic"])
try:
    jl.fit(np.where(rank, np.nan, x), y, distributed=True)
except ValueError as error:
    found["message"] = np.array(str(error))
try:
    jl.fit(x, y, cluster=[datetime.time(row % 9) if rank else row % 9 for row in mine], distributed=True)
except ValueError as error:
    found["times"] = np.array(str(error))
print(json.dumps({name: value.tolist() for name, value in found.items()}))
