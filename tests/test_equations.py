"""Each method against its paper's equation, worked out here by other means."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.svm import SVC
from torch.nn.functional import cross_entropy, normalize

from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.prompts import LearnedPrompts
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.methods import METHODS
from fewpix.methods.papers import bdc
from tests.synthetic import LAYOUT, World

WORLD = World(spread=2)
PLAIN = WORLD.task(3)
VIEWED = WORLD.enrich(PLAIN, views=2)
DESCRIBED = WORLD.enrich(PLAIN, descriptions=True)
QUERIES = WORLD.rows(2).values
T, Y = PLAIN.text.astype(float), np.eye(3)[PLAIN.labels]


def norm(rows):
    return rows.astype(float) / np.linalg.norm(rows.astype(float), axis=-1, keepdims=True)


X, S = norm(QUERIES[:, LAYOUT.final]), norm(PLAIN.features[:, LAYOUT.final])
ROWS, ROW_LABELS = VIEWED.views.reshape(18, -1), PLAIN.labels.repeat(2)
MEANS = norm(Y.T @ S)


def scores(name, task, **settings):
    return METHODS[name].fit(replace(task, settings=settings)).head.scores(QUERIES)


def first_step(loss, *starts, rate, eps, decay=0.01):
    """Where one step of AdamW takes each parameter."""
    parameters = [torch.tensor(start, requires_grad=True) for start in starts]
    gradients = torch.autograd.grad(cross_entropy(loss(*parameters), torch.tensor(PLAIN.labels)), parameters)
    return [
        s * (1 - rate * decay) - rate * (g / (g.abs() + eps)).numpy() for s, g in zip(starts, gradients, strict=True)
    ]


def test_zero_shot():
    assert_allclose(scores("zero-shot", PLAIN), 100 * X @ T.T, atol=1e-4)


def test_linear_probe_sits_at_the_optimum():
    prior = METHODS["linear-probe"].fit(replace(PLAIN, settings={"inverse_penalty": 10})).head.prior
    probabilities = torch.tensor(S @ prior.weight.T + prior.bias).softmax(1).numpy()
    assert_allclose(prior.weight, 10 * (Y - probabilities).T @ S, atol=0.02)


def test_tip_adapter():
    keys = norm(VIEWED.views[..., LAYOUT.final].astype(float).mean(1))
    expected = 100 * X @ T.T + 3 * np.exp(-5 * (1 - X @ keys.T)) @ Y
    assert_allclose(scores("tip", VIEWED, cache_weight=3, sharpness=5), expected, atol=1e-3)


def test_idea():
    expected = 100 * X @ T.T
    for query, x in enumerate(X):
        for s, d, label in zip(S, DESCRIBED.descriptions, PLAIN.labels, strict=True):
            expected[query, label] += 2.75 * np.exp(2 * (0.7 * s @ x + 0.3 * d @ x - 1))
    assert_allclose(scores("idea", DESCRIBED, mix=0.3, cache_weight=2.75, sharpness=2), expected, atol=1e-3)


def test_tip_adapter_f_trains_its_keys(monkeypatch):
    monkeypatch.setattr("fewpix.methods.papers.tip.starting_weight", lambda task: 2.0)
    s, prior, y = map(torch.tensor, (S, 100 * S @ T.T, Y))
    (keys,) = first_step(lambda k: prior + 2 * (s @ k.T - 1).exp() @ y, S, rate=0.05, eps=1e-4)
    found = scores("tip-f", PLAIN, cache_weight=3, sharpness=2, epochs=1, learning_rate=0.05)
    assert_allclose(found, 100 * X @ T.T + 3 * np.exp(2 * (X @ keys.T - 1)) @ Y, atol=1e-3)


@pytest.mark.parametrize(("projector", "latent_bias"), [(1, 1), (1, 0), (0, 1), (0, 0)])
def test_t_idea_and_its_switches(monkeypatch, projector, latent_bias):
    monkeypatch.setattr("fewpix.methods.papers.idea.starting_weight", lambda task: 2.0)
    s, d, prior, y = map(torch.tensor, (S, DESCRIBED.descriptions.astype(float), 100 * S @ T.T, Y))

    def match(x, w, e):
        return 0.6 * x @ s.T + 0.4 * (x + x @ w.T) @ d.T + x @ e.T

    zeros = np.zeros((32, 32)), np.zeros((9, 32))
    w, e = first_step(lambda w, e: prior + 2 * (match(s, w, e) - 1).exp() @ y, *zeros, rate=0.05, eps=1e-4)
    similar = match(*map(torch.tensor, (X, projector * w, latent_bias * e))).numpy()
    settings = {"mix": 0.4, "cache_weight": 3, "sharpness": 2, "epochs": 1, "learning_rate": 0.05}
    found = scores("t-idea", DESCRIBED, projector=projector, latent_bias=latent_bias, **settings)
    assert_allclose(found, 100 * X @ T.T + 3 * np.exp(2 * (similar - 1)) @ Y, atol=1e-3)


def test_tt_dna_with_synthetic_supports():
    drawn = WORLD.rows(3)
    means = norm(Y.T @ (S + norm(drawn.values[:, LAYOUT.final])))
    found = scores("tt-dna", replace(PLAIN, synthetic=drawn), cache_weight=7, sharpness=3)
    assert_allclose(found, 7 * np.exp(-3 * (1 - X @ means.T)) + 100 * X @ T.T, atol=1e-3)


@pytest.mark.parametrize(("query_model", "textual_adapter"), [(1, 1), (1, 0), (0, 1), (0, 0)])
def test_tt_dna_f_and_its_switches(query_model, textual_adapter):
    def logits(x, w, a):
        return 7 * (-3 * (1 - torch.tensor(x) @ w.T)).exp() + 100 * torch.tensor(x) @ (torch.tensor(T) + 0.6 * a).T

    w, a = first_step(lambda w, a: logits(S, w, a), MEANS, 0 * T, rate=0.01, eps=1e-8)
    expected = logits(X, torch.tensor(w if query_model else MEANS), torch.tensor(a * textual_adapter))
    settings = {"cache_weight": 7, "sharpness": 3, "epochs": 1, "learning_rate": 0.01}
    found = scores("tt-dna-f", PLAIN, query_model=query_model, textual_adapter=textual_adapter, **settings)
    assert_allclose(found, expected, atol=1e-3)


def test_problems_in_one_batch_do_not_interact():
    other = WORLD.task(3)
    together = METHODS["tt-dna-f"].fit_many([other, PLAIN])[1].scores(QUERIES)
    assert_allclose(together, METHODS["tt-dna-f"].fit_many([PLAIN])[0].scores(QUERIES), atol=1e-3)


def test_gda():
    rows = norm(ROWS[:, LAYOUT.final])
    means = np.stack([rows[label == ROW_LABELS].mean(0) for label in range(3)])
    covariance = np.cov((rows - means[ROW_LABELS]).T)
    precision = 32 * np.linalg.pinv(17 * covariance + covariance.trace() * np.eye(32))
    gaussian = X @ precision @ means.T - np.diag(means @ precision @ means.T) / 2 + np.log(1 / 3)
    assert_allclose(scores("gda", VIEWED, gaussian_weight=0.1), 100 * X @ T.T + 0.1 * gaussian, atol=1e-3)


def kernel(one, other, columns, sharpness):
    return np.exp(-sharpness * (1 - norm(one[:, columns]) @ norm(other[:, columns]).T))


def correction(with_queries, gram):
    return (
        with_queries
        @ np.linalg.inv(np.eye(18) + gram / 0.2)
        @ (np.eye(3)[ROW_LABELS] - norm(ROWS[:, LAYOUT.final]) @ T.T)
    )


GLOBAL = correction(*(kernel(rows, ROWS, LAYOUT.final, 2) for rows in (QUERIES, ROWS)))


def test_proker():
    assert_allclose(scores("proker", VIEWED, sharpness=2, ridge=0.2), X @ T.T + GLOBAL, atol=1e-4)


def test_lamp():
    def calibrated(rows, columns):
        similar, g = kernel(rows, ROWS, columns, 1), kernel(ROWS, ROWS, columns, 1).mean(1)
        own = similar.mean(1, keepdims=True)
        return (similar - own - g + g.mean()) / np.sqrt((1 - 2 * own + g.mean()) * (1 - 2 * g + g.mean()))

    layers = [correction(*(calibrated(rows, LAYOUT.main.stage(n)) for rows in (QUERIES, ROWS))) for n in range(3)]
    found = scores("lamp", VIEWED, sharpness=2, ridge=0.2, layer_share=0.25, layer_sharpness=0.5, layer_weights=0)
    assert_allclose(found, X @ T.T + 0.75 * GLOBAL + 0.25 * np.mean(layers, 0), atol=1e-4)


def test_clip_adapter_gives_its_adapter_more_say_where_the_names_mislead():
    world = World(spread=1, naming=1)
    task = world.task(8, validation=world.rows(30), settings={"epochs": 30})
    ratios = (
        METHODS["clip-adapter"].fit(replace(task, text=np.roll(task.text, shift, 0))).settings["ratio"]
        for shift in (0, 1)
    )
    assert next(ratios) == 0.2 < next(ratios)


def test_clip_adapter():
    head, u = (
        METHODS["clip-adapter"].fit(replace(PLAIN, settings={"ratio": 0.2})).head,
        QUERIES[:, LAYOUT.final].astype(float),
    )
    adapter = head.prior.adapter
    assert adapter.down.shape == (8, 32)
    adapted = np.maximum(np.maximum(u @ adapter.down.T, 0) @ adapter.up.T, 0)
    assert_allclose(head.scores(QUERIES), 100 * norm(0.2 * adapted + 0.8 * u) @ T.T, atol=1e-3)


@pytest.fixture
def prompted(tiny):
    """A task with the tiny text tower, and that tower written out: vectors and their endings to 100 × the features."""
    weights = open_encoder(tiny).weights
    model, tokenizer = weights.load(), Tokenizer(weights)

    def text(vectors, endings):
        tokens = torch.from_numpy(tokenizer(["x " * vectors.shape[1] + ending for ending in endings]))
        joined = torch.cat([vectors, model.token_embedding(tokens)[:, vectors.shape[1] :]], 1)
        hidden = model.ln_final(model.transformer(joined + model.positional_embedding, attn_mask=model.attn_mask))
        return 100 * normalize(hidden[range(3), tokens.argmax(1)] @ model.text_projection).double()

    names = ["ant", "bee", "moth"]
    return replace(PLAIN, names=names, prompts=lambda: LearnedPrompts(weights.load(), tokenizer, "cpu", False)), text


def test_coop_trains_sixteen_shared_vectors_before_each_name(prompted):
    task, text = prompted
    vectors = (0.02 * torch.randn(16, 32, generator=torch.Generator().manual_seed(0))).requires_grad_()

    def weight():
        return text(vectors.expand(3, -1, -1), [f"{name}." for name in task.names])

    untrained, velocity = X @ weight().detach().numpy().T, 0
    for rate in (1e-5, 0.004 / 2):  # the warm-up epoch, then halfway down the cosine
        (gradient,) = torch.autograd.grad(
            cross_entropy(torch.tensor(S) @ weight().T, torch.tensor(task.labels)), vectors
        )
        velocity = 0.9 * velocity + gradient + 5e-4 * vectors.data
        vectors.data -= rate * velocity
    expected = X @ weight().detach().numpy().T
    assert np.abs(expected - untrained).max() > 0.5
    assert_allclose(scores("coop", task, epochs=2, learning_rate=0.004), expected, atol=2e-2)


def test_tpt_trains_four_shared_vectors_and_one_for_each_side(prompted):
    (task, text), rng = prompted, torch.Generator().manual_seed(0)
    starts = [0.02 * torch.randn(*size, 32, generator=rng).numpy() for size in ((1, 4), (3, 1))]

    def weight(shared, own):
        return text(torch.cat([shared.expand(3, -1, -1), own], 1), ["."] * 3)

    trained = first_step(lambda *vectors: torch.tensor(S) @ weight(*vectors).T, *starts, rate=0.005, eps=1e-8)
    assert_allclose(scores("tpt", task, epochs=1), X @ weight(*map(torch.tensor, trained)).numpy().T, atol=2e-2)


def test_auto():
    task = World(spread=2, naming=0.3).task([2, 3, 5])
    head, labels = METHODS["auto"].fit(task).head, np.eye(3)[task.labels]
    shares = {each.normaliser.start: each.weight for each in head.kernels[0].components}

    def standardised(rows, columns):
        examples = task.features[:, columns].astype(float)
        return norm((rows[:, columns] - examples.mean(0)) / (examples.std(0) + examples.std(0).mean() / 10))

    def similarities(rows):
        features = (LAYOUT.final, LAYOUT.main.stage(0), LAYOUT.main.stage(1))
        cosines = {each.start: standardised(rows, each) @ standardised(task.features, each).T for each in features}
        return sum(shares[start] * np.exp((each - 1) / 2) for start, each in cosines.items())

    def names(rows):
        logits = 0.3 * 100 * norm(rows[:, LAYOUT.final]) @ (task.text - task.text.mean(0)).T
        return torch.tensor(logits).softmax(1).numpy() - 1 / 3, 0.05 * logits

    guessed = names(task.features)[0]
    trust = np.clip(np.vdot(guessed, labels - 1 / 3) / np.vdot(guessed, guessed), 0, 1)
    agreement = np.corrcoef(guessed.ravel(), labels.ravel())[0, 1]
    trust *= 1 - (1 - agreement**2) / (agreement**2 * 9 * 2)
    targets = labels * (10 / 3 / labels.sum(0)) ** 0.5 - 1 / 3 - trust * sum(names(task.features))
    learned = similarities(QUERIES) @ np.linalg.solve(similarities(task.features) + 0.02 * np.eye(10), targets)
    assert (trust > 0, sum(shares.values())) == (True, pytest.approx(1))
    assert_allclose(head.scores(QUERIES), trust * sum(names(QUERIES)) + learned, atol=1e-3)


def test_prototype_methods():
    u, means = QUERIES[:, LAYOUT.final].astype(float), Y.T @ PLAIN.features[:, LAYOUT.final].astype(float) / 3
    distances = ((u[:, None] - means) ** 2).sum(2)
    assert_allclose(scores("protonet", PLAIN) - (u**2).sum(1, keepdims=True), -distances, atol=1e-3)
    assert_allclose(scores("meta-baseline", PLAIN), 10 * X @ norm(means).T, atol=1e-4)


def test_standardised_svm():
    task = World(2, spread=2).task(6)
    rows = task.features[:, LAYOUT.final].astype(float)
    supports, queries = ((u - rows.mean(0)) / (rows.std(0, ddof=1) + 1e-4) for u in (rows, QUERIES[:, LAYOUT.final]))
    expected = SVC(kernel="linear").fit(supports, task.labels).decision_function(queries)
    assert_allclose(np.diff(scores("standardised-svm", task))[:, 0], expected, atol=1e-3)


def test_distance_covariance():
    maps = np.random.default_rng(0).normal(size=(2, 3, 3, 20)).astype(np.float32)

    def matrix(feature_map):
        channels, centring = (feature_map.reshape(9, 20) @ bdc._projection(20)).T, np.eye(64) - 1 / 64
        return norm((centring @ torch.cdist(*[torch.tensor(channels).double()] * 2).numpy() @ centring).ravel())

    assert_allclose(np.dot(*map(bdc.distance_covariance, maps)), np.dot(*map(matrix, maps)), atol=1e-5)


def test_a_search_follows_validation_and_otherwise_the_examples():
    world = World(naming=0)
    task, held = world.task(4), world.rows(10)
    named = replace(held, labels=METHODS["zero-shot"].fit(task).head.scores(held.values).argmax(1))
    weights = [
        METHODS["tip"].fit(replace(task, validation=rows, settings={"sharpness": 1})).settings["cache_weight"]
        for rows in (named, None)
    ]
    assert weights[0] < weights[1]
