"""This module runs the cases of a user's own model on one side."""

import numpy as np

from parity.cases.draws import draw_input
from parity.cases.rows import Input
from parity.own.model import Model
from parity.sides.runs import Run
from parity.sides.side import Call
from ugpl.backends.predictor import assembled, predictors_of
from ugpl.models.registry import checkpoint_spec

FAINT_RATES = (1.0, 0.5)  # so that faint gradients move a weight by more than its rounding


class OwnRun(Run):
    def own_norms(self, model: Model) -> None:
        """Real activations would hide a wrong epsilon, so each normalisation gets faint ones."""
        network = self.backend.prepare(*assembled(self.backend, model.predicting), training=True)
        layers, tensors = dict(self.side.layers(network)), self.runtime.tensors(network)
        for name in self.runtime.norms(network):
            (channels,) = tensors[f"{name}.weight"].shape
            shape = (4, channels, 3, 5) if f"{name}.running_mean" in tensors else (4, 5, channels)
            faint = self.side.tensor(draw_input(Input("normal", shape, 3e-3), name))
            (output,) = self.side.forward(Call(layers[name]), [faint])
            self.seen.add(0, "output", [(name, output)])

    def own_eval(self, model: Model) -> None:
        """Eagerly it shows each layer. Compiled, it is the predictor, with BatchNorm folded."""
        side, checkpoint = self.side, model.predicting
        predicts = "predict" in checkpoint_spec(checkpoint).entries
        if predicts and side.compiled:
            outputs = [predictors_of(self.backend, checkpoint)("predict")(**model.inputs)]
        else:
            network = self.backend.prepare(*assembled(self.backend, checkpoint), training=False)
            inputs = [side.tensor(x) for x in model.inputs.values()]
            with self._tracing({"": network}, 0):
                if not predicts:
                    inputs = [side.find("layers.normalize")(*inputs)]
                outputs = [*side.forward(Call(network.predict if predicts else network), inputs)]
        self.seen.add(0, "output", ((f"result {i + 1}", x) for i, x in enumerate(outputs)))

    def own_training(self, model: Model) -> None:
        names = [name for name, _ in model.batches]
        trainer = self._warmed(self._trainer(model.config, model.stage, model.weights))
        with self.side.fading(trainer.networks.values()):
            for index, (name, batch) in enumerate(model.batches):
                scouting = self._scouting(trainer, model.config, name, [batch].__getitem__)
                flipped = {
                    k: batch[k] ^ bits.reshape(batch[k].shape).astype(np.uint8)
                    for k, bits in self.planner(index, *scouting).nudges.items()
                }
                self._step(trainer, names[: index + 1], batch | flipped)

    def own_updates(self, model: Model) -> None:
        """Real gradients would hide the decay and Adam's epsilon, so these are as faint."""
        trainer = self._trainer(model.config, model.stage, model.weights)
        for role, optimizer in trainer.optimizers.items():
            gradient = 1e-8 if "steps" in optimizer.state else 1e-5
            self._update(trainer.networks[role], optimizer, FAINT_RATES, gradient, f"{role}.")
