"""`mlp` beside scikit-learn and PyTorch: the same layers, batches, rate and epochs, in float32."""

import importlib.util
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from benchmarks.coded import coded, score
from benchmarks.page import Verdict
from benchmarks.race import Result, best_of, race
from benchmarks.tables import Case
from core.learners.mlp import Mlp

TABLES = "spam magic letter california adult diamonds numbers-200k"
BATCH, RATE = 200, 0.001
NETWORKS = {  # layers: rows to learn from, target, floor
    (100,): (600_000, 6, 2),
    (128, 64): (600_000, 6, 2),
    (256, 256): (200_000, 6, 2),
    (512, 512): (100_000, 2, 1.2),
}


def learner_for(hidden: tuple[int, ...], case: Case) -> Mlp:
    return Mlp(
        hidden=hidden,
        batch_size=BATCH,
        learning_rate=RATE,
        weight_decay=0,
        max_epochs=_epochs(hidden, case),
        early_stopping=False,
    )


def _epochs(hidden: tuple[int, ...], case: Case) -> int:
    return max(1, min(20, round(NETWORKS[hidden][0] / case.train.rows)))


def peer_mlp(hidden: tuple[int, ...], case: Case) -> MLPClassifier | MLPRegressor:
    epochs = _epochs(hidden, case)
    return (MLPClassifier if case.train.shape.classes else MLPRegressor)(
        hidden_layer_sizes=hidden,
        batch_size=min(BATCH, case.train.rows),
        learning_rate_init=RATE,
        alpha=0,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )


def scikit_learn(hidden: tuple[int, ...], case: Case, options: Namespace) -> Result:
    (x, y, test), model = coded(case), peer_mlp(hidden, case)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        seconds, _ = best_of(lambda: model.fit(x, y, **case.weighting), options.seconds)
    return Result(seconds, score(case, model.predict(test)))


def pytorch(hidden: tuple[int, ...], case: Case, options: Namespace) -> Result | None:
    """Its fastest eager form: fused Adam, no data loader, subnormal numbers flushed."""
    if not importlib.util.find_spec("torch"):
        return None
    import torch
    from torch import nn

    x, y, test = map(torch.from_numpy, coded(case))
    shape = case.train.shape
    target, loss = (y, nn.CrossEntropyLoss()) if shape.classes else (y[:, None], nn.MSELoss())

    def fit(epochs: int) -> nn.Module:
        torch.manual_seed(0)
        net = nn.Sequential()
        for inputs, units in zip((x.shape[1], *hidden), hidden, strict=False):
            net.extend([nn.Linear(inputs, units), nn.ReLU(inplace=True)])
        net.append(nn.Linear(hidden[-1], shape.outputs))
        adam = torch.optim.Adam(net.parameters(), RATE, fused=True)
        for _ in range(epochs):
            for batch in torch.randperm(len(x)).split(BATCH):
                adam.zero_grad()
                loss(net(x.index_select(0, batch)), target.index_select(0, batch)).backward()
                adam.step()
        return net

    torch.set_num_threads(options.threads)
    fit(0)  # the first optimiser imports much
    torch.set_flush_denormal(True)
    seconds, net = best_of(lambda: fit(_epochs(hidden, case)), options.seconds)
    torch.set_flush_denormal(False)
    outputs = net(test).detach().numpy()
    return Result(seconds, score(case, outputs.argmax(1) if shape.classes else outputs[:, 0]))


def run(options: Namespace) -> Iterator[Verdict]:
    for hidden, (rows, target, floor) in NETWORKS.items():
        work, learner = f"`mlp`, hidden {list(hidden)}", partial(learner_for, hidden)
        peers = {"scikit-learn": partial(scikit_learn, hidden), "PyTorch": partial(pytorch, hidden)}
        note = f"1 to 20 epochs, as near to {rows:,} rows as may be."
        yield race(work, learner, peers, TABLES, options, target=target, floor=floor, note=note)
