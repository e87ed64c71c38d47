"""Many small perceptrons as one, with their gradients written out.

At these sizes autograd and a loop over parameters cost as much as the arithmetic. Here each
network is one row of a single tensor, so clipping, Adam and a soft update are one call each.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from vnoma_opt.core.errors import InputError
from vnoma_opt.learn.rules import FIRST_LAYER_CAP, Weights

_ALIGNMENT = 64  # each row starts on a cache line
_CAPPED_GRADIENT = torch.ops.aten.hardtanh_backward.grad_input
_RELU_GRADIENT = torch.ops.aten.threshold_backward.grad_input


def device_named(name: str) -> torch.device:
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device: {name!r} cannot be used: {str(error).splitlines()[0]}") from None


def layer_sizes(inputs: int, hidden: int | Sequence[int], outputs: int) -> tuple[int, ...]:
    return inputs, *([hidden] if isinstance(hidden, int) else hidden), outputs


def first_parameters(
    layers: Iterable[tuple[int, int]], rngs: Sequence[np.random.Generator], device: torch.device
) -> Tensor:
    """A row a generator, distributed as `torch.nn.Linear` starts. A layer's last row is biases."""
    limits = np.concatenate([np.full(n * m, (n - 1) ** -0.5) for n, m in layers])
    limits = np.pad(limits, (0, -len(limits) % _ALIGNMENT))
    rows = np.array([rng.uniform(-limits, limits) for rng in rngs], dtype=np.float32)
    return torch.tensor(rows, device=device)


class Networks:
    """ReLU6 after the first layer, ReLU after the others, and nothing after the last."""

    def __init__(self, sizes: Sequence[int], parameters: Tensor) -> None:
        self.sizes, self.parameters = sizes, parameters
        self.layers, start = [], 0
        for inputs, outputs in pairwise(sizes):
            end = start + (inputs + 1) * outputs
            self.layers.append(parameters[:, start:end].view(-1, inputs + 1, outputs))
            start = end
        self.matrices = [layer[:, :-1] for layer in self.layers]
        self.transposes = [matrix.mT for matrix in self.matrices]
        self.biases = [layer[:, -1:] for layer in self.layers]

    @classmethod
    def drawn(
        cls, sizes: Sequence[int], rngs: Sequence[np.random.Generator], device: torch.device
    ) -> "Networks":
        return cls(sizes, first_parameters([(n + 1, m) for n, m in pairwise(sizes)], rngs, device))

    def copy(self) -> "Networks":
        return Networks(self.sizes, self.parameters.clone())

    def forward(self, inputs: Tensor) -> Tensor:
        """(networks, batch, inputs) to (networks, batch, outputs), remembered for `backward`."""
        self.inputs, values = [], inputs
        for index, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            if index:
                values = values.clamp_(0, FIRST_LAYER_CAP) if index == 1 else values.relu_()
            self.inputs.append(values)
            values = torch.baddbmm(bias, values, matrix)
        return values

    def backward(self, slope: Tensor, gradients: "Networks | None" = None) -> Tensor:
        """From a loss's slope in the last outputs to its slope in the first layer's sums.

        The parameters' gradients are written to `gradients`, if it is given.
        """
        for index in reversed(range(len(self.layers))):
            inputs = self.inputs[index]
            if gradients:
                torch.bmm(inputs.mT, slope, out=gradients.matrices[index])
                torch.sum(slope, 1, keepdim=True, out=gradients.biases[index])
            if index:
                slope = torch.bmm(slope, self.transposes[index])
                if index == 1:
                    _CAPPED_GRADIENT(slope, inputs, 0, FIRST_LAYER_CAP, grad_input=slope)
                else:
                    _RELU_GRADIENT(slope, inputs, 0, grad_input=slope)
        return slope

    def weights(self, row: int) -> Weights:
        layers = enumerate(self.layers)
        return {f"layer{index}": layer[row].numpy(force=True).copy() for index, layer in layers}


class Adam:
    """On `gradient`, with each row clipped to a norm."""

    def __init__(self, parameters: Tensor, clip_norm: float) -> None:
        self.parameters, self.clip_norm = parameters, clip_norm
        self.gradient, self.mean, self.square = (torch.zeros_like(parameters) for _ in range(3))
        self.count = parameters.new_zeros(())

    def step(self, learning_rate: float) -> None:
        norms = torch.linalg.vector_norm(self.gradient, dim=1, keepdim=True)
        if max(norms.tolist())[0] > self.clip_norm:
            self.gradient.mul_((self.clip_norm / norms).clamp_(max=1))
        adam(
            [self.parameters],
            [self.gradient],
            [self.mean],
            [self.square],
            [],
            [self.count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def state(self) -> list[Any]:
        return [self.parameters, self.mean, self.square, self.count]


class Optimiser(Adam):
    def __init__(self, networks: Networks, clip_norm: float) -> None:
        super().__init__(networks.parameters, clip_norm)
        self.networks, self.gradients = networks, Networks(networks.sizes, self.gradient)

    def descend(self, slope: Tensor, learning_rate: float) -> None:
        """One step down a loss with this slope in the outputs of the last forward pass."""
        self.networks.backward(slope, self.gradients)
        self.step(learning_rate)
