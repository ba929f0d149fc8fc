"""Functions for torch.compile, with their arguments, that use each kind of kernel that Inductor generates."""

import torch
import torch.nn.functional as F


def normalised(x, weight, rows):
    y = F.gelu(F.layer_norm(x, weight.shape, weight), approximate="tanh")
    return torch.softmax(y[rows], 1), y.var(0), y.t().contiguous().erf()


def ordered(x):
    return x.cumsum(1).atan(), x.argmax(1), x.sort().values, x.amin(0) // 0.25, torch.cat([x, x.abs() ** 1.5], 1)


def updated(x, momentum, gradient):
    """Each argument that changes is both an input and an output of the kernel."""
    momentum.mul_(0.9).add_(gradient)
    x[1:].sub_(momentum[:-1].sin())
    torch._foreach_mul_([gradient, momentum], 2)
    return x.sum(1)


def arguments_of(function):
    torch.manual_seed(0)
    if function is normalised:
        return torch.randn(40, 96, requires_grad=True), torch.randn(96, requires_grad=True), torch.tensor([4, 0, 4])
    return [torch.randn(12, 48) for _ in range(function.__code__.co_argcount)]


def assert_matches_eager(compiled, function, make_arguments=arguments_of):
    """In its results, in its gradients, and in what it does to its arguments."""

    def outcome(call):
        arguments = make_arguments(function)
        results = call(*arguments)
        leaves = [tensor for tensor in arguments if tensor.requires_grad]
        gradients = torch.autograd.grad(sum(r.square().sum() for r in results), leaves) if leaves else ()
        return results, gradients, arguments

    torch.testing.assert_close(outcome(compiled), outcome(function), rtol=1e-4, atol=1e-4)
