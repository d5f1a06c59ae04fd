"""The single operators, against PyTorch in float64."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from fuselet import Error, ops


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected.numpy()) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(40,), (5, 40), (2, 3, 5, 40)])
def test_rowwise(shape):
    x, gain, bias, weight = random(*shape), random(40), random(41)[1:], random(40, 40)
    wide = x.double()
    for name in ("relu", "sigmoid", "tanh", "exp", "erf"):
        assert_close(getattr(ops, name)(x), getattr(torch, name)(wide))
    assert_close(ops.rsqrt(x.abs()), wide.abs().rsqrt())
    assert_close(ops.silu(x), functional.silu(wide))
    assert_close(ops.gelu(x), functional.gelu(wide))
    assert_close(ops.gelu_tanh(x), functional.gelu(wide, approximate="tanh"))
    assert_close(ops.softcap(x, 2), 2 * torch.tanh(wide / 2))
    assert_close(ops.softmax(x), wide.softmax(-1))
    assert_close(ops.rms_norm(x), functional.rms_norm(wide, [40], eps=1e-5))
    assert_close(ops.rms_norm(x, gain, eps=1), functional.rms_norm(wide, [40], gain.double(), 1))
    expected = functional.layer_norm(wide, [40], gain.double(), bias.double())
    assert_close(ops.layer_norm(x, gain, bias), expected)
    assert_close(ops.Linear(weight, bias)(x), wide @ weight.double().T + bias)


def test_rope():
    x = random(2, 5, 24)
    angles = torch.arange(7, 12)[:, None, None] * 100 ** -(torch.arange(4).double() / 4)
    heads = x.double().view(2, 5, 3, 8)
    turned = torch.complex(heads[..., :4], heads[..., 4:]) * (1j * angles).exp()
    expected = torch.cat([turned.real, turned.imag], -1).flatten(2)
    assert_close(ops.rope(x, head_dim=8, theta=100, position=7), expected)
    turned = torch.complex(heads[..., ::2], heads[..., 1::2]) * (1j * angles).exp()
    actual = ops.rope(x, head_dim=8, theta=100, position=7, pairs="adjacent")
    assert_close(actual, torch.view_as_real(turned).flatten(2))


@pytest.mark.parametrize(
    "options",
    [{}, {"causal": True}, {"causal": True, "position": 4, "window": 3, "scale": 2.0}],
)
def test_attention(options):
    q, k, v = random(2, 5, 32), random(2, 9, 16), random(2, 9, 12)
    back = torch.arange(5)[:, None] + options.get("position", 0) - torch.arange(9)
    mask = (back >= 0) & (back < options.get("window", 9)) if options else None
    split = [
        each.double().unflatten(2, (n, -1)).transpose(1, 2) for each, n in [(q, 4), (k, 2), (v, 2)]
    ]
    expected = functional.scaled_dot_product_attention(
        *split, mask, scale=options.get("scale"), enable_gqa=True
    )
    assert_close(ops.attention(q, k, v, head_dim=8, **options), expected.transpose(1, 2).flatten(2))


def test_bad_arguments_are_errors():
    x = random(2, 4, 8)
    for call in (
        lambda: ops.relu(1.0),
        lambda: ops.rms_norm(x, random(7)),
        lambda: ops.rms_norm(x, random(2, 8)),
        lambda: ops.rms_norm(x, []),
        lambda: ops.Linear(x),
        lambda: ops.Linear(random(3, 7))(x),
        lambda: ops.Linear(random(3, 8), random(4))(x),
        lambda: ops.rope(x, head_dim=0),
        lambda: ops.rope(x, head_dim=3),
        lambda: ops.rope(x, head_dim=4, pairs="other"),
        lambda: ops.attention(x, x, x, head_dim=0),
        lambda: ops.attention(x, x, x, head_dim=3),
        lambda: ops.attention(x, x, x[:, :3], head_dim=4),
        lambda: ops.attention(x, x[:1], x[:1], head_dim=4),
        lambda: ops.configure(isa="other"),
    ):
        with pytest.raises(Error):
            call()
    assert ops.attention(x[:, :0], x, x, head_dim=4).shape == (2, 0, 8)
    assert ops.rope(x[:, :0], head_dim=4).shape == (2, 0, 8)
