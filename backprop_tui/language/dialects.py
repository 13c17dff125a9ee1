"""Whose spelling a call is, and which of our functions means the same. None is refused."""

from collections.abc import Mapping
from types import MappingProxyType

_PREFIXES = {
    "numpy": "np numpy np.linalg numpy.linalg np.random numpy.random jnp jax.numpy jnp.linalg",
    "scipy": "scipy scipy.special special sp",
    "torch": "torch F torch.nn torch.nn.functional nn.functional torch.special torch.linalg",
    "tf": "tf tensorflow tf.math tf.nn tensorflow.nn tensorflow.math",
    "jax": "jax jax.nn jax.lax nn",
    "math": "math Math sympy",
    "random": "random",
}
LIBRARIES: Mapping[str, str] = MappingProxyType(
    {prefix: dialect for dialect, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
)

# fmt: off
_ANYONES = {
    "ln": "log", "arctan": "atan", "arcsin": "asin", "arccos": "acos", "log_2": "log2",
    "log_10": "log10", "fabs": "abs", "absolute": "abs", "expit": "sigmoid", "swish": "silu",
    "leakyrelu": "leaky_relu", "power": "pow", "clamp": "clip", "mm": "matmul", "bmm": "matmul",
    "cat": "concatenate", "concat": "concatenate", "view": "reshape", "permute": "transpose",
    "unsqueeze": "expand_dims", "ravel": "flatten", "detach": "stop_gradient", "clone": "copy",
    "asarray": "array", "tensor": "array", "value": "param", "parameter": "param",
    "variable": "param", "double": "float", "item": "float", "contiguous": "float",
    "reduce_sum": "asum", "reduce_mean": "mean", "reduce_max": "amax", "reduce_min": "amin",
    "chunk": "split", "standard_normal": "randn", "random": "rand", "integers": "randint",
    "mul": "multiply", "sub": "subtract", "div": "divide", "from_numpy": "array",
    "int64": "int", "int32": "int", "float64": "float",
}
_NOT_OURS = dict.fromkeys((
    "cross_entropy", "squared_error", "softmax_cross_entropy", "batch_norm", "layer_norm", "conv2d",
    "max_pool2d", "avg_pool2d", "attention", "lstm",
))
_ALONG = {"max": "amax", "min": "amin", "sum": "asum"}
_OWN: Mapping[str, Mapping[str, str | None]] = {
    "method": _ALONG | {"argmin": "_numpy_argmin"},
    "numpy": _NOT_OURS | _ALONG | {
        name: f"_numpy_{name}" for name in ("append", "diag", "argmin", "pad", "unravel_index")
    },
    "scipy": _NOT_OURS | {"softmax": "_scipy_softmax", "log_softmax": "_scipy_log_softmax"},
    "jax": _NOT_OURS | {"gelu": "_jax_gelu", "leaky_relu": "_torch_leaky_relu"},
    "math": _NOT_OURS,
    "random": _NOT_OURS | {"gauss": "normal", "randint": None},
    "tf": _NOT_OURS | {
        "gelu": "_tf_gelu", "leaky_relu": "_tf_leaky_relu", "constant": "array", "cumsum": None,
        "max": None, "min": None, "argmax": None,
    },
    "torch": {"squared_error": None, "batch_norm": None, "split": None, "lstm": None, "sum": "asum"}
    | {name: f"_torch_{name}" for name in (
        "gelu", "leaky_relu", "cross_entropy", "var", "std", "max", "min", "transpose", "flatten",
        "softmax", "log_softmax", "layer_norm", "linear", "mse_loss", "l1_loss", "nll_loss",
        "binary_cross_entropy", "binary_cross_entropy_with_logits", "size", "t", "masked_fill",
    )},
}
# fmt: on
KEYWORD_SPELLINGS: Mapping[str, str] = MappingProxyType(
    {
        "dim": "axis",
        "keepdim": "keepdims",
        "num_classes": "classes",
        "depth": "classes",
        "a_min": "min",
        "a_max": "max",
        "kernel_size": "size",
        "diagonal": "k",
        "p": "ord",
    }
)  # fmt: skip


def translated(name: str, dialect: str = "") -> str | None:
    """Our name for `np.Maximum`, or for a bare word of `dialect`. It may be no function at all."""
    prefix, _, word = name.lower().rpartition(".")
    if prefix:
        dialect = LIBRARIES[name.rpartition(".")[0]]
    return _OWN.get(dialect, {}).get(word, _ANYONES.get(word, word))
