"""The layers and losses, written in the language itself. None has a backward pass of its own.

A call is one box in the circuit, which opens to these lines. A name that starts with _ is another
library's meaning of a word: see `dialects`.
"""

import re
from collections.abc import Mapping
from types import MappingProxyType

_TEXT = """
def logsumexp(x, axis=None, keepdims=False):
    top = stop_gradient(amax(x, axis, keepdims=True))
    total = log(asum(exp(x - top), axis, keepdims=keepdims))
    return total + top.reshape(total.shape)

def softmax(x, axis=-1):
    powers = exp(x - stop_gradient(amax(x, axis, keepdims=True)))
    return powers/asum(powers, axis, keepdims=True)

def log_softmax(x, axis=-1):
    shifted = x - stop_gradient(amax(x, axis, keepdims=True))
    return shifted - log(asum(exp(shifted), axis, keepdims=True))

def softmax_cross_entropy(scores, labels):
    return -_of_labels(log_softmax(scores), labels)

def var(x, axis=None, ddof=0, keepdims=False):
    squares = (x - mean(x, axis, keepdims=True))^2
    if ddof == 0:
        return mean(squares, axis, keepdims=keepdims)
    total = asum(squares, axis, keepdims=keepdims)
    return total/(x.size/total.size - ddof)

def std(x, axis=None, ddof=0, keepdims=False):
    return sqrt(var(x, axis, ddof, keepdims))

def norm(x, ord=None, axis=None, keepdims=False):
    if ord != None and ord != "fro":
        if axis == None and x.ndim > 1 or ord != 1 and ord != 2:
            _refuse("ord may be 1 or 2, for a vector or along an axis. Write another norm out.")
        if ord == 1:
            return asum(abs(x), axis, keepdims=keepdims)
    return sqrt(asum(x^2, axis, keepdims=keepdims))

def outer(a, b):
    return a.reshape(-1, 1)*b.reshape(1, -1)

def clip(x, min=None, max=None):
    if min != None:
        x = maximum(x, min)
    if max != None:
        return minimum(x, max)
    return x

def silu(x):
    return x*sigmoid(x)

def one_hot(labels, classes):
    return eye(classes)[labels]

def layer_norm(x, gain=None, shift=None, eps=1e-5):
    centered = x - mean(x, -1, keepdims=True)
    normalized = centered/sqrt(mean(centered^2, -1, keepdims=True) + eps)
    return _affine(normalized, gain, shift)

def batch_norm(x, gain=None, shift=None, eps=1e-5):
    centered = x - _statistic(mean(x, 0, keepdims=True))
    variance = _statistic(mean(centered^2, 0, keepdims=True))
    normalized = centered/sqrt(variance + eps)
    return _affine(normalized, gain, shift)

def _affine(scaled, gain, shift):
    if gain != None:
        scaled = scaled*gain
    if shift != None:
        return scaled + shift
    return scaled

def attention(queries, keys, values, seen=None):
    scores = queries @ keys.swapaxes(-1, -2)/sqrt(keys.shape[-1])
    if seen != None:
        scores = where(seen, scores, -np.inf)
    shares = softmax(scores)
    return shares @ values

def position_codes(length, size):
    odd = (1 - (-1)^arange(size))/2
    angles = outer(arange(length), 1000^((odd - arange(size))/size))
    return where(odd, cos(angles), sin(angles))

def conv2d(x, weight, bias=None, stride=1, padding=0):
    if weight.ndim != 4 or x.ndim < 3 or x.ndim > 4:
        _refuse("It takes pictures×channels×height×width, and filters×channels×height×width.")
    if x.shape[-3] != weight.shape[1]:
        _refuse("The pictures and the filters must have equally many channels, on their axis 1.")
    seen = _windows(x, weight.shape[2:], stride, padding).swapaxes(-5, -4).swapaxes(-4, -3)
    patches = seen.reshape(*seen.shape[:-3], -1)
    maps = patches @ weight.reshape(len(weight), -1).T
    return _affine(maps, None, bias).swapaxes(-1, -2).swapaxes(-2, -3)

def max_pool2d(x, size, stride=None, padding=0):
    return amax(_windows(x, size, stride, padding, -np.inf), (-2, -1))

def avg_pool2d(x, size, stride=None, padding=0):
    return mean(_windows(x, size, stride, padding), (-2, -1))

def _numpy_diag(v):
    if v.ndim == 1:
        return v*eye(len(v))
    return v[arange(min(v.shape[0], v.shape[1])), arange(min(v.shape[0], v.shape[1]))]

def _numpy_argmin(x, axis=None):
    return argmax(-x, axis)

def _numpy_append(arr, values, axis=None):
    if axis == None:
        return concatenate([reshape(array(arr), -1), reshape(array(values), -1)])
    return concatenate([arr, values], axis)

def _scipy_softmax(x, axis=None):
    return softmax(x, axis)

def _scipy_log_softmax(x, axis=None):
    return log_softmax(x, axis)

def _tf_gelu(x, approximate=False):
    if approximate:
        return gelu(x)
    return 0.5*x*erfc(x*-0.7071067811865476)

def _jax_gelu(x, approximate=True):
    return _tf_gelu(x, approximate)

def _torch_gelu(x, approximate="none"):
    if approximate != "none" and approximate != "tanh":
        _refuse("approximate is 'none' or 'tanh'.")
    return _tf_gelu(x, approximate == "tanh")

def _tf_leaky_relu(x, alpha=0.2):
    return x if x > 0 else alpha*x

def _torch_leaky_relu(x, negative_slope=0.01):
    return _tf_leaky_relu(x, negative_slope)

def _torch_var(x, axis=None, unbiased=True, keepdims=False, correction=1):
    return var(x, axis, correction if unbiased else 0, keepdims)

def _torch_std(x, axis=None, unbiased=True, keepdims=False, correction=1):
    return sqrt(_torch_var(x, axis, unbiased, keepdims, correction))

def _torch_max(x, other=None, axis=None, keepdims=False):
    if other == None and axis == None:
        return amax(x)
    if axis == None and not _is_plain(other):
        return maximum(x, other)
    if x.ndim == 0:
        _refuse("In PyTorch this is along an axis. Write amax for that, or maximum to compare.")
    along = other if axis == None else axis
    found = amax(x, along, keepdims)
    return _extremes(found, argmax(x, along).reshape(found.shape))

def _torch_min(x, other=None, axis=None, keepdims=False):
    if other == None and axis == None:
        return amin(x)
    if axis == None and not _is_plain(other):
        return minimum(x, other)
    if x.ndim == 0:
        _refuse("In PyTorch this is along an axis. Write amin for that, or minimum to compare.")
    along = other if axis == None else axis
    found = amin(x, along, keepdims)
    return _extremes(found, argmax(-x, along).reshape(found.shape))

def _torch_transpose(x, dim0, dim1):
    return swapaxes(x, dim0, dim1)

def _torch_t(x):
    return x.T

def _torch_size(x, axis=None):
    if axis == None:
        return x.shape
    return x.shape[axis]

def _torch_flatten(x, start_dim=0):
    return x.reshape(*x.shape[:start_dim], -1)

def _torch_softmax(x, axis):
    return softmax(x, axis)

def _torch_log_softmax(x, axis):
    return log_softmax(x, axis)

def _torch_masked_fill(x, mask, value):
    return where(mask, value, x)

def _torch_linear(x, weight, bias=None):
    return _affine(x @ weight.T, None, bias)

def _torch_layer_norm(x, normalized_shape, weight=None, bias=None, eps=1e-5):
    if zeros(normalized_shape).shape != x.shape[-1:]:
        _refuse("It normalizes along the last axis alone, so give that axis's length.")
    return layer_norm(x, weight, bias, eps)

def _reduced(losses, reduction):
    if reduction == "mean":
        return mean(losses)
    if reduction == "sum":
        return asum(losses)
    if reduction != "none":
        _refuse("reduction is 'mean', 'sum' or 'none'.")
    return losses

def _torch_nll_loss(logs, target, reduction="mean"):
    if logs.ndim > 2:
        _refuse("PyTorch has the classes on axis 1. Reshape the scores to rows×classes.")
    return _reduced(-_of_labels(logs, target), reduction)

def _torch_cross_entropy(scores, target, reduction="mean"):
    if scores.ndim == 0:
        _refuse("For two classes, write cross_entropy(score, label) with no prefix.")
    return _torch_nll_loss(log_softmax(scores), target, reduction)

def _torch_mse_loss(guess, target, reduction="mean"):
    return _reduced(squared_error(guess, target), reduction)

def _torch_l1_loss(guess, target, reduction="mean"):
    return _reduced(abs(guess - target), reduction)

def _torch_binary_cross_entropy_with_logits(scores, target, reduction="mean"):
    return _reduced(cross_entropy(scores, target), reduction)

def _torch_binary_cross_entropy(chance, target, reduction="mean"):
    logs = target*maximum(log(chance), -100) + (1 - target)*maximum(log1p(-chance), -100)
    return _reduced(-logs, reduction)
"""

LIBRARY: Mapping[str, str] = MappingProxyType(
    {match[1]: match[0] for match in re.finditer(r"def (\w+).*(?:\n .*)+", _TEXT)}
)
"""The text of each function."""
