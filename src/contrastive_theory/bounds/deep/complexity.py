"""The products of norms in chapters 9 and 10, as natural logarithms.

Without biases they are Hieu et al.'s. A bias adds its length to a layer's reach, and a constant
coordinate to its input.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from contrastive_theory.bounds.deep.norms import LayerNorms, NetworkNorms
from contrastive_theory.bounds.record import log


def log_reach(norms: NetworkNorms, matrix_norm: str = "spectral") -> list[float]:
    """log B_0, ..., log B_D, where B_l = ρ_l (σ_l B_{l−1} + β_l) + ‖g_l(0)‖ caps layer l."""
    reach = [log(norms.input_norm)]
    for layer in norms.layers:
        linear = np.logaddexp(log(getattr(layer, matrix_norm)) + reach[-1], log(layer.bias or 0))
        reach.append(float(np.logaddexp(log(layer.lipschitz) + linear, log(layer.offset))))
    return reach


def log_spectral_complexity(norms: NetworkNorms) -> float:
    """log T, where T^(2/3) = Σ_l (a_l B_{l−1} ρ_l Π_{j>l} ρ_j σ_j)^(2/3)."""
    depth = len(norms.layers)
    at_output = [-math.inf] * (depth - 1) + [0.0]
    return _log_layer_sum(norms.layers, log_reach(norms)[:-1], at_output, constant=1.0)


def log_capped_complexity(norms: NetworkNorms) -> float:
    """log T̂, where T̂^(2/3) = Σ_l (a_l b_{l−1} ρ̂_l)^(2/3) and the caps b_l are the activations."""
    log_caps = [math.log(cap(layer)) for layer in norms.layers]
    log_inputs = [log(norms.input_norm), *log_caps[:-1]]
    return _log_layer_sum(norms.layers, log_inputs, [-value for value in log_caps], constant=0.25)


def cap(layer: LayerNorms) -> float:
    """The layer's cap. A ramp needs a positive one, and for a silent layer any will do."""
    return layer.activation or 1.0


def _log_layer_sum(
    layers: Sequence[LayerNorms], log_inputs: list[float], log_costs: list[float], constant: float
) -> float:
    """Combine the layers, if an error of 1 in layer u's output costs exp(log_costs[u])."""
    terms, onward = [], -math.inf
    for layer, log_input, log_cost in reversed([*zip(layers, log_inputs, log_costs, strict=True)]):
        if layer.bias is not None:
            log_input = float(np.logaddexp(2 * log_input, math.log(constant))) / 2
        gain = log(layer.lipschitz) + max(log_cost, onward)
        terms.append(log(layer.distance) + log_input + gain)
        onward = gain + log(layer.spectral)
    return 1.5 * float(logsumexp(np.array(terms) / 1.5))
