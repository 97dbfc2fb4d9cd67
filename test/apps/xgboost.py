# /// app
# conda = ["libxgboost=3.2.0=cuda129*", "python=3.12", "numpy", "scipy"]
# # The Python package is the same for every build of the library, and differs only in the one that it asks for.
# conda_alone = ["py-xgboost=3.2.0"]
# kernels = ["HistKernel", "EvaluateSplits", "PredictKernel"]
# ///
"""Trains and predicts with device=cuda, against the same on the CPU."""

import gpu
import numpy as np
import xgboost

TRAINING_ROWS, ROUNDS = 1000, 8

generator = np.random.default_rng(0)
features = generator.normal(size=(1500, 8)).astype(np.float32)
signal = 2 * features[:, 0] + features[:, 1] * features[:, 2] + np.sin(3 * features[:, 3])
signal += generator.normal(scale=0.1, size=len(signal))
features[generator.random(features.shape) < 0.02] = np.nan


def train(device, labels, parameters):
    """The model, and its metric on the other rows after each round."""
    training = xgboost.DMatrix(features[:TRAINING_ROWS], labels[:TRAINING_ROWS])
    held_out = xgboost.DMatrix(features[TRAINING_ROWS:], labels[TRAINING_ROWS:])
    history = {}
    parameters = parameters | {"device": device, "max_depth": 4, "max_bin": 64, "nthread": 1}
    model = xgboost.train(parameters, training, ROUNDS, evals=[(held_out, "")], evals_result=history, verbose_eval=0)
    return model, history[""][parameters["eval_metric"]]


def check(labels, **parameters):
    _, expected = train("cpu", labels, parameters)
    with gpu.running("HistKernel", "EvaluateSplits"):
        model, actual = train("cuda", labels, parameters)
    print(f"{parameters}: {actual[-1]:.5f} on the GPU, {expected[-1]:.5f} on the CPU")
    assert expected[-1] < 0.8 * expected[0]
    # The two choose the edges of their bins differently.
    np.testing.assert_allclose(actual, expected, rtol=0.05)

    with gpu.running("PredictKernel"):
        predicted = model.predict(xgboost.DMatrix(features))
    model.set_param({"device": "cpu"})
    np.testing.assert_allclose(predicted, model.predict(xgboost.DMatrix(features)), rtol=1e-5, atol=1e-5)


check(signal, objective="reg:squarederror", eval_metric="rmse")
check(signal > 0, objective="binary:logistic", eval_metric="logloss")
check(np.digitize(signal, [-1, 1]), objective="multi:softprob", num_class=3, eval_metric="mlogloss")
