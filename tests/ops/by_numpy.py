"""The textbook formulas in f64. Gradients are not derived by hand, as the library's are, but taken
from these by a complex step, which has none of a finite difference's error."""

import math

from support import np

EPS = 1e-5
array = np.asarray
where = np.where


def gradients(function, dy, *inputs):
    step = 1e-30
    results = [np.empty(each.shape) for each in inputs]
    moved = [each.astype(complex) for each in inputs]
    for result, each in zip(results, moved):
        for index in np.ndindex(each.shape):
            each[index] += step * 1j
            result[index] = (function(*moved) * dy).sum().imag / step
            each[index] = each[index].real
    return results


def _along(values, axes, rank):
    return np.expand_dims(values, [axis for axis in range(rank) if axis not in axes])


def _standardise(x, axes):
    mean = x.mean(axes, keepdims=True)
    rstd = (((x - mean) ** 2).mean(axes, keepdims=True) + EPS) ** -0.5
    return (x - mean) * rstd, mean.squeeze(axes), rstd.squeeze(axes)


def _affine(x, weight, bias, axes):
    return x * _along(weight, axes, x.ndim) + _along(bias, axes, x.ndim)


def batch_norm(x, gamma, beta):
    xhat, mean, invstd = _standardise(x, (0, *range(2, x.ndim)))
    return _affine(xhat, gamma, beta, (1,)), mean, invstd


def running_statistics(x, mean, var):
    axes = (0, *range(2, x.ndim))
    return 0.9 * mean + 0.1 * x.mean(axes), 0.9 * var + 0.1 * x.var(axes, ddof=1)


def batch_norm_infer(x, gamma, beta, mean, var):
    xhat = (x - _along(mean, (1,), x.ndim)) / np.sqrt(_along(var, (1,), x.ndim) + EPS)
    return _affine(xhat, gamma, beta, (1,))


def layer_norm(x, weight, bias, axes):
    xhat, mean, rstd = _standardise(x, axes)
    return _affine(xhat, weight, bias, axes), mean, rstd


def rms_norm(x, weight, axes):
    return _affine(x / np.sqrt((x * x).mean(axes, keepdims=True) + EPS), weight, 0 * weight, axes)


def group_norm(x, weight, bias, groups):
    xhat, mean, rstd = _standardise(x.reshape(len(x), groups, -1), (2,))
    return _affine(xhat.reshape(x.shape), weight, bias, (1,)), mean, rstd


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def log_softmax(x, axis):
    return np.log(softmax(x, axis))


def cross_entropy(x, label):
    chosen = np.take_along_axis(log_softmax(x, 1), np.maximum(label, 0)[:, None], 1)[:, 0]
    loss = np.where(label == -100, 0, -chosen)
    return loss, loss.sum() / (label != -100).sum()


def adamw(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2):
    exp_avg = beta1 * exp_avg + (1 - beta1) * grad
    exp_avg_sq = beta2 * exp_avg_sq + (1 - beta2) * grad**2
    update = exp_avg / (1 - beta1**step) / (np.sqrt(exp_avg_sq / (1 - beta2**step)) + 1e-8)
    return param - lr * (update + 0.01 * param), exp_avg, exp_avg_sq


def _gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


ACTIVATIONS = {
    "relu": lambda x: np.where(x.real > 0, x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": _gelu_tanh,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "softplus": lambda x: np.logaddexp(0, x),
    "hard_sigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
}


def elementwise(name):
    return ACTIVATIONS.get(name) or getattr(np, name)


def reduce(name, x, axis):
    if name == "logsumexp":
        return np.logaddexp.reduce(x, axis)
    return np.linalg.norm(x, axis=axis) if name == "norm2" else getattr(np, name)(x, axis)
