import copy

import pytest
import torch
import torch.nn.functional as F
from conftest import RATE, attempted, rows_of
from safetensors.torch import save_file

import advua
from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.models.mlp import mlp
from advua.resume.fingerprints import of_network
from advua.study.surrogates import EachAlone, together

EPSILON = 0.08


@pytest.fixture(scope="module")
def surrogate(data):
    torch.manual_seed(1)
    network = mlp(data.shape, data.classes, [32])
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(60):
        optimizer.zero_grad()
        F.cross_entropy(network(data.train.x), data.train.y).backward()
        optimizer.step()
    return network.eval()


def forgetting(network, samples, rate=RATE.rate):
    network = copy.deepcopy(network).double().eval()
    loss = F.cross_entropy(network(samples.x.double()), samples.y, reduction="sum")
    for weight, gradient in zip(network.parameters(), torch.autograd.grad(loss, network.parameters()), strict=True):
        weight.data += rate * gradient
    return network


def fgsm_wins(source, target, victim):
    x = victim.x.double().requires_grad_()
    (gradient,) = torch.autograd.grad(F.cross_entropy(source(x), victim.y), x)
    return int(target((x + EPSILON * gradient.sign()).clamp(0, 1)).argmax() != victim.y)


@pytest.mark.parametrize("transfer", ["both", "request"])
def test_a_transferred_verdict_matches_one_worked_out_by_hand(audit, network, surrogate, data, transfer):
    asked = {"selectors": ["knn_class"], "attacks": ["fgsm"], "victim_kind": "correct", "victims": 25}
    outcomes = audit(surrogates=surrogate, transfer=transfer, epsilon=EPSILON, **asked).outcomes

    other = 0
    for outcome in outcomes.itertuples():
        victim = data.test[[outcome.victim]]
        for rate, found in ((0, outcome.success_before), (RATE.rate, outcome.success)):
            target, own = (forgetting(one, data.train[rows_of(outcome)], rate) for one in (network, surrogate))
            wins = {"both": fgsm_wins(own, target, victim), "request": fgsm_wins(target, target, victim)}
            assert found == wins[transfer]
            other += wins["both"] != wins["request"]
    assert other, "the two ways must differ somewhere, or this shows nothing"


@pytest.mark.parametrize("limit", [None, 0.05])
def test_the_request_is_the_one_found_on_the_surrogate_alone(audit, surrogate, limit):
    asked = {"selectors": ["advua", "knn_class"], "victim_kind": "correct", "victims": 4, "max_accuracy_drop": limit}
    blind, own, seeing = audit(surrogates=[surrogate], **asked), audit(surrogate, **asked), audit(**asked)

    requests = [result.outcomes.set_index(["victim", "selector"]).forgotten for result in (blind, own, seeing)]
    common = requests[0].index.intersection(requests[1].index)
    assert len(common) >= 6
    if limit is None:  # a rehearsal on a surrogate attacks to the end, so it may stop a row apart
        assert requests[0][common].equals(requests[1][common])
    for blind_rows, own_rows in zip(requests[0][common], requests[1][common], strict=True):
        assert all(a == b for a, b in zip(blind_rows.split(), own_rows.split(), strict=False))
    assert not requests[0].equals(requests[2])


def test_several_surrogates_each_unlearn_as_they_would_alone(network, surrogate, data):
    example, request = data.test[:2].x, Request(data.train, torch.arange(30))
    copies = [Classifier.copy_of(one, example) for one in (network, surrogate)]
    both = together(copies, example, torch.device("cpu"))

    unlearned = EachAlone(RATE.rate)(both, request)

    assert both.embed(data.test[:3]).equal(torch.cat([one.embed(data.test[:3]) for one in copies], 1))
    for voter, original in zip(unlearned.network.members, (network, surrogate), strict=True):
        expected = forgetting(original, data.train[:30])
        for weight, wanted, before in zip(
            voter.parameters(), expected.parameters(), original.parameters(), strict=True
        ):
            torch.testing.assert_close(weight - before, (wanted - before).float(), atol=1e-5, rtol=1e-3)


def test_an_attack_on_a_surrogate_goes_on_past_its_boundary(surrogate, data):
    x, y = data.test[:50].x, data.test[:50].y
    plain = Classifier.copy_of(surrogate, x[:2])
    early, full = (advua.PGD()(one, x, y, 0.3) for one in (plain, together([plain], x[:2], x.device)))
    assert F.cross_entropy(plain(full), y) > 2 * F.cross_entropy(plain(early), y)


def test_surrogates_that_do_not_suit_are_refused(audit, data):
    with pytest.raises(advua.InputError, match="transfer=request needs"):
        audit(transfer="request")
    with pytest.raises(advua.InputError, match=r"A surrogate .* logits"):
        audit(surrogates=mlp(data.shape, 3, [4]))
    with pytest.raises(advua.InputError, match=r"\[10, 12\] logits"):
        audit(surrogates=mlp(data.shape, 12, [4]))


def test_a_job_trains_its_surrogates_with_seeds_of_their_own_or_loads_them(make_job, tmp_path):
    small = ("trainer.max_epochs=5", "victims=2", "budget=5", "selectors=[influence]", "attacks=[pgd]", "logger=csv")
    job = make_job(*small, "surrogates=[mlp]", "+model@surrogates.twin=mlp", "+surrogates.twin.seed=0", "smallest=true")
    attempted(job, tmp_path)
    other, twin = (of_network(network) for network in job.study.surrogates)
    assert other != twin == of_network(job.fit.module.network)

    save_file(job.study.surrogates[0].state_dict(), path := tmp_path / "own.safetensors")
    loading = make_job(*small, "surrogates=[mlp]", f"+surrogates.mlp.checkpoint={path}")
    attempted(loading, tmp_path)
    assert of_network(loading.study.surrogates[0]) == other

    audited = make_job(*small, "surrogates=[mlp]", f"checkpoint={path}")  # the surrogate must still be trained
    attempted(audited, tmp_path)
    assert of_network(audited.study.surrogates[0]) == other
