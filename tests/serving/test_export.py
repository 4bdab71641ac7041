"""`to_sklearn`, in scikit-learn and through ONNX."""

import pickle

import numpy as np
import pytest

import jaxlogreg as jl
from tests.serving.clicks import clicks

pytestmark = pytest.mark.filterwarnings("ignore:.*enable_iterative_imputer")  # which skl2onnx still imports

ALL = {"missing": "impute", "min_count": 20, "unseen": "average"}


def through_onnx(estimator, inputs):
    """Call it last: the test skips here on a Python that onnxruntime has no build for."""
    onnxruntime = pytest.importorskip("onnxruntime")
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    types = {"O": StringTensorType, "f": FloatTensorType}
    declared = [(name, types[values.dtype.kind]([None, values.shape[1]])) for name, values in inputs.items()]
    graph = to_onnx(estimator, initial_types=declared, options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, inputs)


@pytest.mark.parametrize("classes", [2, 3])
def test_arrays(classes):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 4)), np.array(["c", "a", "b"])[rng.integers(0, classes, 200)]
    model = jl.fit(x, y, reference="c")
    np.testing.assert_allclose(model.to_sklearn().predict_proba(x), model.predict_proba(x))
    assert model.to_sklearn().predict(x).tolist() == model.predict(x).tolist()
    labels, p = through_onnx(model.to_sklearn(), {"x": x.astype(np.float32)})
    np.testing.assert_allclose(p, model.predict_proba(x), atol=1e-5)
    assert labels.tolist() == model.predict(x).tolist()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("click ~ site + device + price + member", {"alpha": 1}),
        ("click ~ site + C(slot, Sum) + device + price + member", ALL),
        ("slot ~ site * device + price * member + site:price", ALL | {"alpha": 1}),
        ("click ~ scale(price) * device + center(slot)", ALL),
        ("click ~ 0 + device:member:price + 2:slot", {"alpha": 1}),
    ],
)
def test_frames(formula, options):
    imputes = "missing" in options
    frame, new = clicks(gaps=imputes), clicks(60, seed=1, gaps=imputes)
    if imputes:
        new.loc[::4, "site"], new.loc[::7, "device"], new.loc[::5, "slot"] = "new", None, np.nan
        frame["member"] = frame.member.astype(object).mask(frame.index % 13 == 0)
    model = jl.fit_formula(formula, frame, **options)
    stored = pickle.dumps(model.to_sklearn())
    assert b"jaxlogreg" not in stored
    pipeline, expected = pickle.loads(stored), model.predict_proba(new)
    np.testing.assert_allclose(pipeline.predict_proba(new), expected, atol=1e-12)
    inputs = {
        name: np.array([[str(value)] for value in new[name]], object)
        if name in ("site", "device")
        else new[[name]].to_numpy(np.float32)
        for name in pipeline.feature_names_in_
    }
    np.testing.assert_allclose(through_onnx(pipeline, inputs)[1], expected, atol=1e-5)


def test_a_new_level_is_still_an_error_by_default():
    frame = clicks(gaps=False)
    with pytest.raises(ValueError, match="unknown categories"):
        jl.fit(frame, "click", 1.0).to_sklearn().predict(frame.assign(site="new"))


@pytest.mark.parametrize(
    ("terms", "options", "name"),
    [
        ("price", {"link": "probit"}, "probit link"),
        ("price", {"ordinal": True}, "ordinal"),
        ("price", {"offset": "slot"}, "offset"),
        ("price | device", {}, "absorbed"),
        ("np.log(price)", {}, r"np.log\(price\)"),
        ("1", {}, "no columns"),
    ],
)
def test_a_model_with_no_equivalent_is_refused_by_name(terms, options, name):
    with pytest.raises(ValueError, match=f"no equivalent of.*{name}"):
        jl.fit_formula(f"click ~ {terms}", clicks(), **options).to_sklearn()
