import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from advua.training.spectral import SpectralNorm, SpectralTraining


def largest_singular_values(network):
    return torch.stack([torch.linalg.svdvals(w.flatten(1))[0] for w in network.parameters() if w.ndim > 1])


@given(rows=st.integers(1, 20), columns=st.integers(1, 20), seed=st.integers(0, 10**6))
def test_power_iteration_rises_to_the_svds_value(rows, columns, seed):
    matrix = torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed)).double()
    norm, exact = SpectralNorm(rows).double(), torch.linalg.svdvals(matrix)[0]
    assert norm(0 * matrix, 1) == 0
    assert norm(matrix, 1) <= exact + 1e-9
    torch.testing.assert_close(norm(matrix, 300), exact, rtol=1e-3, atol=0)


def test_the_loss_and_its_gradient_are_eq_23(make_job, network, data):
    recipe = make_job("training=spectral", "training.power_steps=500").fit.module.recipe()
    module, x, y = SpectralTraining(network, 0, **recipe).double().eval(), data.train[:16].x.double(), data.train.y[:16]
    expected = F.cross_entropy(network(x), y) + 0.09 / 2 * largest_singular_values(network).square().sum()
    losses = [module.loss(x, y), expected]
    torch.testing.assert_close(*losses)
    gradients = [torch.autograd.grad(loss, list(network.parameters())) for loss in losses]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


def test_one_step_a_batch_tracks_the_norms_and_training_shrinks_them(make_job):
    spectral, natural = make_job("training=spectral").fit, make_job("training=natural").fit
    spectral.run(), natural.run()
    module = spectral.module
    tracked = torch.stack([norm(layer.weight, 1) for norm, layer in zip(module.norms, module.layers, strict=True)])
    exact = largest_singular_values(module.network)
    torch.testing.assert_close(tracked, exact, rtol=0.1, atol=0)
    assert exact.prod() < largest_singular_values(natural.module.network).prod() / 2
