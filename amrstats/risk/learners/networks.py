"""The multilayer network and TabNet.

Both train for a set number of epochs. Stopping early would take a random split of the rows,
with one patient on both sides.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

import numpy as np

from amrstats.risk.learners.base import Arrays, Learner, Settings, without_advice


class Multilayer(Learner):
    name = "mlp"
    defaults = MappingProxyType(
        {"width": 32, "layers": 2, "alpha": 0.3, "learning_rate": 3e-3, "epochs": 30}
    )
    grid = MappingProxyType({"width": [16, 64], "layers": [1, 2, 3], "alpha": [0.01, 0.3, 3.0]})
    layers: list[np.ndarray]  # each with its biases as the last row

    def fit(self, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int) -> "Multilayer":
        from sklearn.neural_network import MLPClassifier

        model = MLPClassifier(
            (settings["width"],) * settings["layers"],
            alpha=settings["alpha"],
            learning_rate_init=settings["learning_rate"],
            max_iter=settings["epochs"],
            batch_size=_batch_size(len(y)),
            random_state=seed,
        )
        with without_advice():
            model.fit(x, y)
        fitted = Multilayer()
        fitted.layers = [np.vstack(p) for p in zip(model.coefs_, model.intercepts_, strict=True)]
        for layer in fitted.layers:  # weights that decayed to subnormal numbers are very slow
            layer[np.abs(layer) < 1e-12] = 0
        return fitted

    def score(self, x: np.ndarray) -> np.ndarray:
        for layer in self.layers[:-1]:
            x = np.maximum(x @ layer[:-1] + layer[-1], 0)
        return (x @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0].astype(float)

    def arrays(self) -> Arrays:
        return {f"layer{i}": layer for i, layer in enumerate(self.layers)}

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        self.layers = [arrays[f"layer{i}"] for i in range(len(arrays))]


class TabNet(Learner):
    """A trained TabNet's `fit` goes on from its weights: that is fine-tuning."""

    name = "tabnet"
    extra = ("pytorch_tabnet", "tabnet")
    defaults = MappingProxyType({"width": 8, "steps": 3, "learning_rate": 0.02, "epochs": 25})
    grid = MappingProxyType({"width": [8, 24], "steps": [2, 3, 5], "learning_rate": [5e-3, 0.02]})
    network: Any = None

    def fit(self, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int) -> "TabNet":
        from pytorch_tabnet import TabNetClassifier

        size = min(_batch_size(len(y)), len(y))
        training = {"max_epochs": settings["epochs"], "batch_size": size, "pin_memory": False}
        training |= {"virtual_batch_size": size, "drop_last": True, "patience": 0}
        with _own_torch():
            model = TabNetClassifier(**_shape(settings, seed))
            if self.network is None:
                training["from_unsupervised"] = self._pretrain(x, settings, seed, training)
            else:
                model.network = _network(
                    self.arrays(), settings, x.shape[1], model.virtual_batch_size
                )
                training["warm_start"] = True
            model.fit(x, y.astype(int), compute_importance=False, **training)
        fitted = type(self)()
        fitted.network = model.network.eval()
        return fitted

    def _pretrain(self, x: np.ndarray, settings: Settings, seed: int, training: Settings) -> Any:
        return None

    def score(self, x: np.ndarray) -> np.ndarray:
        import torch

        with _one_thread(), torch.inference_mode():
            parts = [self.network(part)[0] for part in torch.tensor(x).split(8192)]
        return np.diff(torch.cat(parts).numpy().astype(float))[:, 0]

    def arrays(self) -> Arrays:
        return {name: value.numpy() for name, value in self.network.state_dict().items()}

    def restore(self, arrays: Arrays, settings: Settings, columns: int) -> None:
        # The network is built before its weights are checked, so its size must suit theirs.
        weights = sum(array.size for array in arrays.values())
        if settings["steps"] > len(arrays) or settings["steps"] * settings["width"] ** 2 > weights:
            raise ValueError("the settings are not those of the weights")
        with _own_torch():
            # Once it is trained, the size of a batch changes only the speed.
            self.network = _network(arrays, settings, columns, 8192).eval()


class PretrainedTabNet(TabNet):
    """First learns to fill in masked predictors of the training rows, without their outcomes."""

    name = "tabnet_pretrained"

    def _pretrain(self, x: np.ndarray, settings: Settings, seed: int, training: Settings) -> Any:
        from pytorch_tabnet import TabNetPretrainer

        model = TabNetPretrainer(**_shape(settings, seed))
        model.fit(x, pretraining_ratio=0.3, **training)
        return model


def _network(weights: Arrays, settings: Settings, columns: int, batch: int) -> Any:
    import torch
    from pytorch_tabnet.tab_network import TabNet

    shape = {name: _shape(settings, 0)[name] for name in ("n_d", "n_a", "n_steps", "momentum")}
    network = TabNet(
        columns, 2, virtual_batch_size=batch, group_attention_matrix=torch.eye(columns), **shape
    )
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network


def _batch_size(rows: int) -> int:
    return int(np.clip(rows // 8, 32, 1024))


def _shape(settings: Settings, seed: int) -> Settings:
    return {
        "n_d": settings["width"],
        "n_a": settings["width"],
        "n_steps": settings["steps"],
        "optimizer_params": {"lr": settings["learning_rate"]},
        "momentum": 0.1,
        "seed": seed,
        "verbose": 0,
        "device_name": "cpu",
    }


@contextmanager
def _one_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _own_torch() -> Iterator[None]:
    """TabNet seeds torch's global generator; the user's is put back afterwards."""
    import torch

    with without_advice(), _one_thread(), torch.random.fork_rng(devices=[]):
        yield
