"""Each stage's training steps. A step takes the batch, then a learning rate for each network."""

from mindspore import Tensor, nn, ops

from ms_impl import losses
from ms_impl.discriminator import Discriminator
from ms_impl.labeler import Labeler
from ms_impl.layers import normalize, unit_range
from ms_impl.optimizers import SGD, Adam, Optimizer
from ms_impl.refiner import Refiner
from ms_impl.runtime import Losses
from ms_impl.saliency import Generator, Stream
from ms_impl.scaler import Scaler
from ugpl.config import Method


class PretrainSteps(nn.Cell):
    def __init__(self, stream: Stream, method: Method, scaler: Scaler) -> None:
        super().__init__(auto_prefix=False)
        self.stream = stream
        self.scaler = scaler
        self.sgd = SGD(stream, method)
        self.optimizers: tuple[Optimizer, ...] = (self.sgd,)
        self.still_gradients = scaler.with_gradients(self.still_loss, self.sgd.weights)

    def still_loss(self, still: Tensor, mask: Tensor) -> Losses:
        logits = self.stream(normalize(still))
        return (losses.bce(logits, unit_range(mask)).mean(),)

    def still(self, still: Tensor, mask: Tensor, rate: Tensor) -> Losses:
        results, gradients = self.still_gradients(still, mask)
        gradients, finite = self.scaler.settle(gradients)
        if finite:
            self.sgd.update(gradients, rate)
        return results


class LabelerSteps(nn.Cell):
    def __init__(self, labeler: Labeler, method: Method, scaler: Scaler) -> None:
        super().__init__(auto_prefix=False)
        self.labeler = labeler
        self.method = method
        self.scaler = scaler
        self.sgd = SGD(labeler, method)
        self.optimizers: tuple[Optimizer, ...] = (self.sgd,)
        self.video_gradients = scaler.with_gradients(self.video_loss, self.sgd.weights)
        self.still_gradients = scaler.with_gradients(self.still_loss, self.sgd.weights)

    def video_loss(
        self, reference: Tensor, reference_mask: Tensor, frame: Tensor, mask: Tensor
    ) -> Losses:
        aux, main = self.labeler(normalize(reference), unit_range(reference_mask), normalize(frame))
        aux_loss, main_loss = losses.labeler_losses(aux, main, unit_range(mask), self.method)
        return aux_loss + main_loss, aux_loss, main_loss

    def still_loss(self, still: Tensor, mask: Tensor) -> Losses:
        """The image is its own reference. The auxiliary head runs, and moves its statistics."""
        still, mask = normalize(still), unit_range(mask)
        main = self.labeler(still, mask, still)[1]
        return (losses.bce(main, mask).mean(),)

    def video(
        self, reference: Tensor, reference_mask: Tensor, frame: Tensor, mask: Tensor, rate: Tensor
    ) -> Losses:
        results, gradients = self.video_gradients(reference, reference_mask, frame, mask)
        gradients, finite = self.scaler.settle(gradients)
        if finite:
            self.sgd.update(gradients, rate)
        return results

    def still(self, still: Tensor, mask: Tensor, rate: Tensor) -> Losses:
        results, gradients = self.still_gradients(still, mask)
        gradients, finite = self.scaler.settle(gradients)
        if finite:
            self.sgd.update(gradients, rate)
        return results


class RefinerSteps(nn.Cell):
    def __init__(self, refiner: Refiner, method: Method, scaler: Scaler) -> None:
        super().__init__(auto_prefix=False)
        self.refiner = refiner
        self.method = method
        self.scaler = scaler
        self.adam = Adam(refiner)
        self.optimizers: tuple[Optimizer, ...] = (self.adam,)
        self.guided_gradients = scaler.with_gradients(self.guided_loss, self.adam.weights)

    def guided_loss(self, frame: Tensor, prior: Tensor, mask: Tensor) -> Losses:
        """Eq. 7, with every pixel weighed alike."""
        logits, mask = self.refiner(normalize(frame), unit_range(prior)), unit_range(mask)
        return (losses.main_loss(logits, mask, ops.ones_like(mask), self.method),)

    def guided(self, frame: Tensor, prior: Tensor, mask: Tensor, rate: Tensor) -> Losses:
        results, gradients = self.guided_gradients(frame, prior, mask)
        gradients, finite = self.scaler.settle(gradients)
        if finite:
            self.adam.update(gradients, rate)
        return results


class SaliencySteps(nn.Cell):
    """NS-GAN. Both networks' gradients are taken before either is updated."""

    def __init__(
        self, generator: Generator, discriminator: Discriminator, method: Method, scaler: Scaler
    ) -> None:
        super().__init__(auto_prefix=False)
        self.generator = generator
        self.discriminator = discriminator
        self.method = method
        self.scaler = scaler
        self.sgd = SGD(generator, method)
        self.adam = Adam(discriminator)
        self.optimizers: tuple[Optimizer, ...] = (self.sgd, self.adam)
        self.generator_gradients = scaler.with_gradients(self.generator_loss, self.sgd.weights)
        self.discriminator_gradients = scaler.with_gradients(
            self.discriminator_loss, self.adam.weights, first=False
        )
        self.still_gradients = scaler.with_gradients(self.still_loss, self.sgd.weights)

    def generator_loss(
        self,
        frame: Tensor,
        flow: Tensor,
        mask: Tensor,
        unlabelled: Tensor,
        unlabelled_flow: Tensor,
        label: Tensor,
    ) -> Losses:
        """Eq. 14 and its terms, then the prediction that the discriminator learns from."""
        mask, label = unit_range(mask), unit_range(label)
        logits = self.generator(normalize(frame), normalize(flow))
        prediction = ops.sigmoid(logits[2])
        labelled = losses.labelled_loss(logits, mask, self.method)
        adversarial = losses.adversarial_loss(self.discriminator(prediction))
        logits = self.generator(normalize(unlabelled), normalize(unlabelled_flow))
        pseudo = losses.unlabelled_loss(logits, label, self.discriminator(label), self.method)
        total = losses.generator_loss(labelled, adversarial, pseudo, self.method)
        return total, labelled, adversarial, pseudo, prediction

    def discriminator_loss(self, prediction: Tensor, mask: Tensor) -> Losses:
        mask = unit_range(mask)
        on_prediction, on_mask = self.discriminator(prediction), self.discriminator(mask)
        return (losses.discriminator_loss(on_prediction, on_mask, mask, self.method),)

    def still_loss(
        self, still: Tensor, mask: Tensor, second: Tensor, second_mask: Tensor
    ) -> Losses:
        first_bce = losses.bce(self.generator.rgb(normalize(still)), unit_range(mask))
        second_bce = losses.bce(self.generator.rgb(normalize(second)), unit_range(second_mask))
        return (self.method.still_weight * (first_bce.mean() + second_bce.mean()),)

    def video(
        self,
        frame: Tensor,
        flow: Tensor,
        mask: Tensor,
        unlabelled: Tensor,
        unlabelled_flow: Tensor,
        label: Tensor,
        rate: Tensor,
        discriminator_rate: Tensor,
    ) -> Losses:
        results, gradients = self.generator_gradients(
            frame, flow, mask, unlabelled, unlabelled_flow, label
        )
        critique, discriminator_gradients = self.discriminator_gradients(results[4], mask)
        both, finite = self.scaler.settle(gradients + discriminator_gradients)
        if finite:
            self.sgd.update(both[: len(gradients)], rate)
            self.adam.update(both[len(gradients) :], discriminator_rate)
        return results[:4] + critique

    def still(
        self,
        still: Tensor,
        mask: Tensor,
        second: Tensor,
        second_mask: Tensor,
        rate: Tensor,
        discriminator_rate: Tensor,
    ) -> Losses:
        results, gradients = self.still_gradients(still, mask, second, second_mask)
        gradients, finite = self.scaler.settle(gradients)
        if finite:
            self.sgd.update(gradients, rate)
            self.adam.update([ops.zeros_like(x) for x in self.adam.weights], discriminator_rate)
        return results
