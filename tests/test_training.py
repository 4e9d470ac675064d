import signal
from functools import partial

import pytest
import torch
from lightning import Callback
from torch import nn

from advua.attacks.pgd import PGD
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.threat import Threat
from advua.study.verdict import correct, resists
from advua.training.adversarial import AdversarialTraining

SHORT = "trainer.max_epochs=2"
CONVNET = ("model=convnet", "model.width=8", "training.shift=1")


def fitted(job, *callbacks):
    job.fit.run(callbacks)
    return job.fit.module.network


def test_adversarial_training_is_more_robust_than_natural(make_job, data):
    robust = {}
    for training in ("natural", "adversarial"):
        model = Classifier(fitted(make_job(f"training={training}", "training.epsilon=0.15"))).eval()
        assert correct(model, data.test).float().mean() > 0.9
        robust[training] = resists(model, [PGD()], data.test, Threat(0.15)).float().mean()
    assert robust["adversarial"] > robust["natural"] + 0.15


def test_a_seed_repeats_training_and_zero_is_a_seed(make_job, tmp_path):
    weights = []
    for place, seed in enumerate([0, 0, 1]):
        torch.manual_seed(place)
        job = make_job(SHORT, *CONVNET, f"seed={seed}", f"cache_dir={tmp_path}/{place}")
        torch.rand(place)
        weights.append(fitted(job).state_dict())
        assert not job.fit.restored
    torch.testing.assert_close(weights[0], weights[1], rtol=0, atol=0)
    assert not torch.equal(weights[0]["1.weight"], weights[2]["1.weight"])


def test_a_cached_fit_restores_the_same_bits_and_still_runs_the_callbacks(make_job):
    class Steps(Callback):
        def on_fit_end(self, trainer, pl_module):
            seen.append(trainer.global_step)

    seen = []
    first, second = (fitted(make_job(SHORT, *CONVNET), Steps()) for _ in range(2))
    assert seen == [22, 0]
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_damaged_cache_file_is_trained_again(make_job):
    job = make_job(SHORT)
    expected = fitted(job).state_dict()
    job.fit.path.write_bytes(job.fit.path.read_bytes()[:-100])
    torch.testing.assert_close(fitted(make_job(SHORT)).state_dict(), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "change",
    [
        *("seed=1", "model=convnet", "model.hidden=[32]", "training=natural", "recipe=paper", "training.steps=5"),
        *("training.epsilon=4/255", "training.learning_rate=0.01", "training.flip=true", "trainer.max_epochs=3"),
        *("trainer.precision=bf16-mixed", "+trainer.gradient_clip_val=1"),
    ],
)
def test_the_cache_key_covers_what_shapes_training(make_job, change):
    assert make_job(change).fit.key() != make_job().fit.key()


def test_the_cache_key_covers_nothing_else(make_job):
    others = ["budget=3", "epsilon=2/255", "pool=0.5", "unlearn.rate=1", "selectors=[knn]", "attacks=[cw]", "trials=2"]
    others += ["logger=csv", "trainer.enable_progress_bar=false", f"training.epsilon={8 / 255}"]
    assert make_job(*others).fit.key() == make_job().fit.key()
    assert make_job("training=natural", "training.epsilon=0.1").fit.key() == make_job("training=natural").fit.key()


def test_watching_held_out_rows_does_not_shape_training(make_job, tmp_path):
    often, never = (
        fitted(make_job(SHORT, *CONVNET, f"trainer.check_val_every_n_epoch={n}", f"cache_dir={tmp_path}/{n}"))
        for n in (1, 9)
    )
    torch.testing.assert_close(often.state_dict(), never.state_dict(), rtol=0, atol=0)


def test_the_cache_key_follows_the_content_of_the_data(make_job, save_archive, tmp_path):
    def key(*overrides):
        return make_job("dataset=cifar10", "budget=1", *overrides).fit.key()

    path = save_archive()
    original, train = key(), make_job("dataset=cifar10", "budget=1").study.train
    path.rename(tmp_path / path.name)
    assert key(f"data_dir={tmp_path}") == original
    pixels = train.stored.permute(0, 2, 3, 1).clone()
    pixels[-1, -1, -1, -1] ^= 1
    for change in ({"train_x": pixels.numpy()}, {"train_y": train.y.roll(1).numpy()}):
        save_archive(**change)
        assert key() != original


def test_a_network_in_eval_mode_is_trained_in_train_mode(make_job):
    job = make_job(SHORT, *CONVNET)
    job.fit.module.eval()
    # Once for each step: the attack and the held-out check must not count.
    assert fitted(job)[2].num_batches_tracked == 22


def test_mixed_precision_gradients_match_float32(network, data, make_job):
    module = AdversarialTraining(network, **make_job().fit.module.recipe())
    batch = data.train[:256]

    def gradient():
        torch.manual_seed(0)
        found = torch.autograd.grad(module.loss(batch.x, batch.y), list(network.parameters()))
        return torch.cat([part.flatten() for part in found])

    exact = gradient()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = gradient()
    assert 0 < (mixed - exact).norm() < 0.25 * exact.norm()


def test_the_training_attack_leaves_no_gradient(network, data, make_job):
    module = AdversarialTraining(network, **make_job().fit.module.recipe())
    module.loss(data.train[:32].x, data.train.y[:32])
    assert all(weight.grad is None for weight in network.parameters())


def test_the_bound_grows_over_the_ramp_and_then_stays(make_job):
    job = make_job("trainer.max_epochs=1", "training.ramp=0.5", "training.epsilon=0.1", "training.batch_size=135")
    seen, network = [], job.fit.module.network
    # A digit's top left pixel is blank, so its largest value in a batch is the bound.
    network.register_forward_pre_hook(
        lambda layer, x: seen.append(float(x[0][:, 0, 0, 0].max())) if layer.training else None
    )
    fitted(job)
    assert seen == pytest.approx([0.01, 0.03, 0.05, 0.07, 0.09, *[0.1] * 5])


def test_pgd_accuracy_is_watched_and_the_default_recipe_does_not_collapse(make_job, caplog):
    job = make_job()
    fitted(job)
    assert len(job.fit.module.robust_history) > 2
    assert job.fit.module.robust_history[-1] > 0.9
    assert "collapsed" not in caplog.text


def test_a_collapse_is_reported_to_every_job_that_uses_the_model(make_job, caplog):
    class Wreck(Callback):
        def on_validation_start(self, trainer, pl_module):
            if trainer.current_epoch == 9:
                nn.init.normal_(pl_module.network[-1].weight)

    fitted(make_job("trainer.max_epochs=10"), Wreck())
    fitted(again := make_job("trainer.max_epochs=10"))
    assert again.fit.restored
    assert caplog.text.count("collapsed") == 2


def test_epoch_rows_caps_each_epoch_and_not_their_number(make_job):
    network = fitted(make_job(*CONVNET, "trainer.max_epochs=3", "training.epoch_rows=200", "training.batch_size=50"))
    assert network[2].num_batches_tracked == 12


def test_ctrl_c_reaches_the_caller_and_caches_nothing(make_job, request):
    class Interrupt(Callback):
        def on_train_epoch_end(self, trainer, pl_module):
            raise KeyboardInterrupt

    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    job = make_job()
    with pytest.raises(KeyboardInterrupt):
        fitted(job, Interrupt())
    assert not job.fit.path.exists()


@pytest.mark.parametrize("watch", [1, 9])
def test_a_diverged_fit_is_an_error_and_is_not_cached(make_job, watch):
    job = make_job(SHORT, "training.learning_rate=1e12", f"trainer.check_val_every_n_epoch={watch}")
    with pytest.raises(InputError, match=r"training\.learning_rate"):
        job.fit.run()
    assert not job.fit.path.exists()


@pytest.mark.parametrize(
    ("overrides", "epochs", "batch", "optimizer", "rates", "own"),
    [
        (["dataset=cifar10"], 200, 128, "sgd", {99: 0.1, 101: 0.01, 149: 0.01, 151: 0.001}, {"steps": 7}),
        (["dataset=svhn"], 100, 128, "sgd", {0: 0.001, 99: 0.001}, {"steps": 7, "epsilon": 8 / 255}),
        (["dataset=cifar10", "training=spectral"], 100, 200, "sgd", {0: 0.01, 99: 0.01}, {"lambda4": 0.09}),
        (
            *(["dataset=cifar10", "training=ibp"], 1400, 200, "adam"),
            {799: 1e-3, 801: 1e-4, 999: 1e-4, 1001: 1e-5, 1199: 1e-5, 1201: 1e-6},  # 250 steps an epoch
            {"lambda3": 0.5, "epsilon": 8 / 255},
        ),
    ],
)
def test_the_paper_recipe_is_appendix_e1(make_job, save_archive, overrides, epochs, batch, optimizer, rates, own):
    save_archive("cifar10"), save_archive("svhn")
    job = make_job(*overrides, "recipe=paper", "budget=1", "victims=1")
    schedule = job.fit.module.schedule
    assert (job.fit.options["max_epochs"], schedule.batch_size, schedule.optimizer) == (epochs, batch, optimizer)
    assert {at: schedule.learning_rate * schedule.rate_factor(at / epochs) for at in rates} == pytest.approx(rates)
    assert own.items() <= job.fit.module.recipe().items()
    assert (job.study.settings.trials, job.study.unlearner.rate) == (10, 1e-4)


def test_a_span_of_the_schedule_sets_the_optimisers_rates(make_job):
    class Rates(Callback):
        def on_train_epoch_start(self, trainer, pl_module):
            seen.append(trainer.optimizers[0].param_groups[0]["lr"])

    seen, job = [], make_job("trainer.max_epochs=4", "training.decay=step")
    job.fit.module.span = (0.25, 1.0)
    fitted(job, Rates())
    assert seen == pytest.approx([0.05, 0.05, 0.005, 0.0005])
