import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from conftest import ROOT, rows_of
from torch import nn

import advua
from advua.config import build
from advua.core.classifier import Classifier
from advua.core.desk import Desk, honoured
from advua.core.gradients import weight_gradient
from advua.core.losses import log_odds
from advua.core.protocols import Service
from advua.core.samples import Request, Samples
from advua.core.seeds import stream
from advua.core.threat import Threat
from advua.defenses.honest import SCREENED, honest_rows
from advua.defenses.kronecker import _patches, factors
from advua.selection.gains import loss_slopes
from advua.study.defended import guarding

GENTLE = advua.FirstOrder(1e-3)
ANCHOR, REPAIR = advua.Anchor(probes=256, request_rows=20), advua.Repair(probes=256)
SCREEN = advua.Screen(requests=60, safer=ANCHOR)
ROWS = torch.arange(20)


@pytest.fixture
def serve(model, data):
    def serve(defense, unlearner=GENTLE):
        return Service(model, data.train, unlearner, defend=defense and partial(guarding, defense, Threat(8 / 255), 0))

    return serve


def same(one, other):
    return all(a.equal(b) for a, b in zip(one.state_dict().values(), other.state_dict().values(), strict=True))


@torch.no_grad()
def rise(model, before, rows):
    return log_odds(model(rows.x), rows.y) - log_odds(before(rows.x), rows.y)


def test_the_filter_is_the_damped_solve_of_a_linear_model():
    """There the Kronecker product is exact, but for the random directions in which the logits are probed."""
    rows = Samples(torch.rand(6000, 4), torch.zeros(6000, dtype=torch.long))
    (layer,) = factors(Classifier.copy_of(nn.Linear(4, 3), rows[:2].x), rows).values()
    x, change = rows.x.double(), torch.randn(3, 4)
    matrix = torch.kron(torch.eye(3).double() - 1 / 3, x.T @ x / len(x))
    expected = 0.1 * torch.linalg.solve(matrix + 0.1 * torch.eye(12), change.double().flatten())
    assert torch.allclose(layer.filtered(change, 0.1).flatten().double(), expected, atol=0.03)


@pytest.mark.parametrize(
    "options", [{"stride": 2, "padding": 1}, {"padding": "same", "dilation": 2, "padding_mode": "reflect"}]
)
def test_a_convolution_is_a_linear_map_of_its_patches(options):
    layer, x = nn.Conv2d(2, 3, (3, 2), bias=False, **options), torch.rand(4, 2, 7, 6)
    expected = layer(x).movedim(1, -1).reshape(-1, 3)
    assert torch.allclose(_patches(layer, x) @ layer.weight.flatten(1).T, expected, atol=1e-6)


def test_anchor_singles_out_unseen_requests_as_much_and_moves_other_rows_less(serve, model, data):
    def effects(service):
        own, others = [], []
        for rows in torch.randperm(len(data.train), generator=stream(1)).split(20)[:30]:
            after = honoured(service, rows)
            own.append(rise(after, model, data.train[rows]).mean())
            others.append(rise(after, model, data.test))
        return torch.stack(own).mean() - torch.stack(others).mean(), torch.stack(others).square().mean().sqrt()

    (bare_own, bare_others), (own, others) = effects(serve(None)), effects(serve(replace(ANCHOR, requests=24)))
    assert bare_own < own < 2.5 * bare_own
    assert others < bare_others / 2


@pytest.mark.parametrize("defense", [ANCHOR, REPAIR, SCREEN])
def test_a_defence_leaves_an_unchanged_model_as_it_is(serve, model, defense):
    assert same(honoured(serve(defense), ROWS[:0]), model)


def test_the_attackers_gains_are_the_true_ones_behind_anchor(serve, model, data):
    service, victim = serve(ANCHOR, advua.FirstOrder(1e-4)), data.test[:1]
    gradient = weight_gradient([log_odds(model(victim.x), victim.y).sum()], model)
    predicted = loss_slopes(service.guard.pull_back(gradient, service.unlearner), model, data.train, torch.arange(200))
    best = predicted.topk(10)
    assert float(rise(honoured(service, best.indices), model, victim)) == pytest.approx(
        float(best.values.sum()), rel=0.05
    )


def test_repair_restores_other_rows_from_retained_ones_alone(serve, model, data):
    service = serve(REPAIR)
    guard = service.guard
    request = Request(data.train, guard.rows[:20], earlier=guard.rows[20:120])
    guard.attacked.stored[:120] = torch.nan
    bare = GENTLE(model, request)
    mended = guard.mend(model, bare, request)
    assert rise(mended, model, data.test).std() < rise(bare, model, data.test).std() / 2


def test_the_screen_keeps_its_false_alarms_on_fresh_honest_requests(serve):
    service, generator = serve(replace(SCREEN, requests=200, false_alarms=0.1)), stream(7)
    desk = Desk.of(service)
    alarms = [np.mean([desk.flags(honest_rows(service, kind, 20, generator)) for _ in range(200)]) for kind in SCREENED]
    assert 0.04 < max(alarms) < 0.17


def test_a_flagged_request_goes_the_safer_way_and_any_other_the_bare_one(serve, model, data):
    service = serve(SCREEN)
    worst = log_odds(service.logits, data.train.y).topk(20).indices
    assert Desk.of(service).flags(worst)
    assert same(honoured(service, worst), honoured(serve(ANCHOR), worst))
    assert not same(honoured(service, worst), model)
    assert not Desk.of(service).flags(ROWS)
    assert same(honoured(service, ROWS), honoured(serve(None), ROWS))


@pytest.mark.parametrize("defense", [ANCHOR, SCREEN])
def test_a_whole_class_is_forgotten_in_full_but_carries_no_other_row_past_the_defence(serve, data, defense):
    service, threes = serve(defense), (data.train.y == 3).nonzero().flatten()
    others = log_odds(service.logits, data.train.y).masked_fill(data.train.y == 3, -99).topk(20).indices
    assert not Desk.of(service).flags(threes)
    assert same(honoured(service, threes), honoured(serve(None), threes))
    expected = GENTLE(honoured(service, others), Request(data.train, threes))
    assert same(honoured(service, torch.cat([threes, others])), expected)


def test_the_attackers_beat_the_screen_and_not_the_anchor(audit):
    attackers = {"selectors": ["influence", "adaptive", "padded", "split", "stream"], "victims": 4, "pool": 0.2}
    bare, screened, anchored = (
        audit(unlearn=advua.defend(GENTLE, defense) if defense else GENTLE, **attackers)
        for defense in (None, SCREEN, ANCHOR)
    )
    flagged = screened.screening.query("chosen").set_index("sender")
    assert flagged.flagged.influence == 1
    assert flagged.flagged.adaptive < 0.5
    assert list(flagged.requests[attackers["selectors"]]) == [4, 4, 4, 12, 16]
    success = screened.rates.set_index("selector").success
    assert success.adaptive > success.influence
    assert anchored.worst_case.success.item() <= bare.worst_case.success.item() / 2
    assert bare.worst_case.success.item() == bare.outcomes.groupby("victim").success.max().mean() > 0.5
    assert anchored.screening is None

    sent = {outcome.selector: rows_of(outcome) for outcome in bare.outcomes.head(5).itertuples()}
    assert all(sent[name].equal(sent["influence"]) for name in ("adaptive", "split", "stream"))
    assert sent["padded"][:10].equal(sent["influence"][:10])
    assert len(sent["padded"]) == 20 > torch.isin(sent["padded"], sent["influence"]).sum()


def test_a_service_puts_a_defence_before_its_own_function(network, data):
    def own(model, request):
        seen.append((request.rows.tolist(), request.earlier.tolist()))
        if 99 in request.rows and len(request.rows) == 1:
            raise OSError
        model.zero_grad()
        nn.functional.cross_entropy(model(request.x), request.y, reduction="sum").backward()
        torch.optim.SGD(model.parameters(), 1e-3, maximize=True).step()
        return model.requires_grad_(False)

    seen, before = [], {name: part.clone() for name, part in network.state_dict().items()}
    for defense in (REPAIR, ANCHOR, SCREEN):
        with torch.inference_mode():
            deletions = advua.defend(own, defense).start(network, (data.train.x, data.train.y))
            first = deletions.forget([3, 1, 3])
        with pytest.raises(OSError, match=r"^$"):
            deletions.forget([99])
        assert same(deletions.forget(np.array([1])), first)
        assert not same(deletions.forget(torch.tensor([1, 5])), first)
        assert seen[-1] == ([5], [3, 1])
        assert deletions.forgotten == [3, 1, 5]
    assert all(part.equal(before[name]) for name, part in network.state_dict().items())
    for wrong in ([-1], [len(data.train)], torch.ones(3, dtype=torch.bool), [0.5], 4):
        with pytest.raises(advua.InputError, match="whole numbers"):
            deletions.forget(wrong)


@pytest.mark.parametrize("name", ["anchor", "repair", "screen"])
def test_the_yaml_has_the_librarys_defaults(configure, name):
    assert build("defense", configure(f"defense={name}").defense) == advua.defend("first_order", name).defense


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["defense=anchor", "unlearn=sisa"], "no longer be exact"),
        (["defense=screen", "defense.false_alarms=0.001"], "defense.requests to 1000"),
        (["defense=anchor", "defense.damping=0"], "defense.damping=0"),
        (["defense.name=anchor"], "Write defense=anchor"),
        (["defense=repair", "extraction=active"], "no use for defense"),
    ],
)
def test_a_mistake_shows_before_training(make_job, overrides, words):
    with pytest.raises(advua.InputError, match=words):
        make_job(*overrides)


def test_a_model_or_function_that_a_defence_cannot_take_is_refused(audit, network):
    other = nn.Sequential(nn.Flatten(2), nn.Conv1d(1, 10, 64), nn.Flatten())
    with pytest.raises(advua.InputError, match="defense=repair"):
        audit(other, unlearn=advua.defend(GENTLE))
    with pytest.raises(advua.InputError, match="changed the model's layers"):
        audit(unlearn=advua.defend(lambda model, request: nn.Sequential(model), ANCHOR))


def test_the_manuals_example_runs():
    names = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/defenses.md").read_text("utf-8"), re.DOTALL)[0], names)
    assert names["deletions"].forgotten == [3, 14, 159, 26, 535]
    assert names["result"].forgetting.defended.sum() == 15

    for rows in torch.arange(600, 900).split(20):  # with each gradient at the latest weights, the fifth wrecks it
        served = names["deletions"].forget(rows)
    assert (served(names["test"][0]).argmax(1) == names["test"][1]).float().mean() > 0.85


def test_a_service_is_not_handed_a_wreck(network, data):
    deletions = advua.defend(advua.FirstOrder(1.0), "repair", steps=1, probes=8).start(network, data.train)
    with pytest.raises(advua.InputError, match="points of accuracy"):
        deletions.forget(range(50))
    assert deletions.forgotten == []
    assert same(deletions.model, network)


def test_no_row_of_an_emptied_class_is_trained_on_for_the_rest_of_its_request(serve, data):
    def spy(model, request):
        retained.append(request.retained)
        return model.requires_grad_(False)

    retained, rows = [], torch.cat([(data.train.y == 3).nonzero().flatten(), (data.train.y == 4).nonzero()[0]])
    service = serve(REPAIR, advua.Function(spy))
    service.guard.attacked.stored[service.guard.attacked.y == 3] = torch.nan
    desk = Desk.of(service).after(rows).after((data.train.y == 5).nonzero()[0])
    assert len(retained) == 3
    assert not torch.isin(torch.cat(retained), rows).any()
    assert all(weight.isfinite().all() for weight in desk.model.parameters())


def test_anchor_forgets_behind_an_unlearner_whose_own_forgetting_is_too_faint_to_see(serve):
    assert serve(ANCHOR, advua.Function(lambda model, request: model)).guard.rate > 0


def test_a_stream_of_no_rows_is_the_floor(audit):
    assert not audit(selectors=["stream"], budget=0, victims=1).outcomes.success.any()
