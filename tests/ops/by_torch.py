"""The functions of by_numpy.py, from PyTorch's own operators and autograd in f64."""

import functools

import torch
from torch.nn import functional

EPS = 1e-5
array = torch.tensor
where = torch.where
softmax = torch.softmax
log_softmax = torch.log_softmax


def gradients(function, dy, *inputs):
    leaves = [each.clone().requires_grad_() for each in inputs]
    return torch.autograd.grad(function(*leaves), leaves, dy)


def batch_norm(x, gamma, beta):
    return torch.native_batch_norm(x, gamma, beta, None, None, True, 0.1, EPS)


def running_statistics(x, mean, var):
    mean, var = mean.clone(), var.clone()
    functional.batch_norm(x, mean, var, training=True)
    return mean, var


def batch_norm_infer(x, gamma, beta, mean, var):
    return functional.batch_norm(x, mean, var, gamma, beta)


def layer_norm(x, weight, bias, axes):
    last = tuple(range(-len(axes), 0))
    y, mean, rstd = torch.native_layer_norm(x.movedim(axes, last), weight.shape, weight, bias, EPS)
    return y.movedim(last, axes), mean.squeeze(last), rstd.squeeze(last)


def rms_norm(x, weight, axes):
    last = tuple(range(-len(axes), 0))
    return functional.rms_norm(x.movedim(axes, last), weight.shape, weight, EPS).movedim(last, axes)


def group_norm(x, weight, bias, groups):
    return torch.native_group_norm(x, weight, bias, *x.shape[:2], x[0, 0].numel(), groups, EPS)


def cross_entropy(x, label):
    return functional.cross_entropy(x, label, reduction="none"), functional.cross_entropy(x, label)


def adamw(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2):
    param, exp_avg, exp_avg_sq = param.clone(), exp_avg.clone(), exp_avg_sq.clone()
    param.grad = grad
    optimiser = torch.optim.AdamW([param], lr, (beta1, beta2))
    optimiser.state[param] = {
        "step": torch.tensor(step - 1.0),
        "exp_avg": exp_avg,
        "exp_avg_sq": exp_avg_sq,
    }
    optimiser.step()
    return param, exp_avg, exp_avg_sq


RENAMED = {
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "hard_sigmoid": functional.hardsigmoid,
    "hard_swish": functional.hardswish,
    "power": torch.pow,
    "equal": torch.eq,
    "var": functools.partial(torch.var, correction=0),
    "norm2": lambda x, axis: torch.linalg.vector_norm(x, dim=axis),
    "min": torch.amin,
    "max": torch.amax,
}


def elementwise(name):
    return RENAMED.get(name) or getattr(torch, name, None) or getattr(functional, name)


def reduce(name, x, axis):
    return elementwise(name)(x, axis)
