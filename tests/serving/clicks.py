"""Rows with gaps and rare levels, and their columns built by hand."""

import numpy as np
import pandas as pd
from scipy.special import expit

SITES = {"news": 0.4, "shop": 0.3, "blog": 0.27, "tiny": 0.015, "wee": 0.015}


def clicks(rows=600, seed=0, gaps=True):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "site": rng.choice(list(SITES), rows, p=list(SITES.values())),
            "device": rng.choice(["phone", "desk"], rows),
            "slot": rng.choice([1, 2, 10], rows),
            "price": rng.lognormal(3, 0.5, rows),
            "member": rng.random(rows) < 0.3,
        }
    )
    z = (frame.site == "shop") * (frame.device == "phone") - 0.03 * frame.price + frame.member + 0.2
    frame["click"] = (rng.random(rows) < expit(z)).astype(int)
    if gaps:
        frame["price"] = frame.price.mask(rng.random(rows) < 0.1)
        frame["site"] = frame.site.mask(rng.random(rows) < 0.1)
    return frame


def by_hand(frame, training, min_count=20):
    """`site` and `price`, imputed and pooled as `training` says. A new site has each level's share."""
    counts = training.site.value_counts()

    def level(site):
        return "(missing)" if pd.isna(site) else "(rare)" if counts.get(site, min_count) < min_count else site

    shares = training.site.map(level).value_counts(normalize=True)
    levels = frame.site.map(level)
    columns = {
        f"site[{name}]": np.where(levels.isin(shares.index), levels == name, shares[name]) for name in shares.index
    }
    columns |= {"price": frame.price.fillna(training.price.median()), "price[missing]": frame.price.isna()}
    return pd.DataFrame(columns, index=frame.index).astype(float)
