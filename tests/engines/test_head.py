"""The sequential head is one function, whether it is trained, run in torch or run on the kernels."""

import json
import random
import shutil
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import decoding
from decoding import LoadError, collect, race
from decoding.core.cost import FLAT
from decoding.core.proposing import NO_REPEAT, Repeat
from decoding.engines.head.in_torch import TorchHead
from decoding.engines.head.on_kernels import KernelHead
from decoding.models.drafters import load_drafter, save_drafter
from decoding.models.families import read_network
from decoding.network.sequential_head import Readout
from decoding.schedules.repeats import Repeats
from decoding.training.head_examples import RULED_OUT, Place, candidate_scores, guesses_at
from decoding.training.observations import Observation, ObservedMasks
from tests.conftest import CAUSAL, DATA
from tests.heads import random_head

VOCAB, WIDTH, MASKS = 3001, 70, 3
HEAD = random_head(torch.randn(VOCAB, WIDTH, generator=torch.Generator().manual_seed(0)))


@cache
def kernel_head(in_int8):
    return KernelHead(HEAD, in_int8)


def results(seed, rows):
    """Return a call's random logits [rows, VOCAB] and states [rows, WIDTH]."""
    generator = torch.Generator().manual_seed(seed)
    return 2 * torch.randn(rows, VOCAB, generator=generator), torch.randn(rows, WIDTH, generator=generator)


def tokens(seed, count):
    """Return random tokens, of which some are common, some are rare, and some come twice."""
    rng = random.Random(seed)
    return rng.choices([*HEAD.weights.common[:4].tolist(), *rng.sample(range(VOCAB), 6)], k=count)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 10), st.sampled_from([None, 0, 1, 2]))
def test_the_kernels_guess_as_torch_does(seed, text_length, distance, mask):
    drawn, rows = tokens(seed, text_length + 3 * distance + 3), [4, 1, 2, 3]
    text, paths = drawn[:text_length], [drawn[text_length + path :: 3][:distance] for path in range(3)]
    repeats = [NO_REPEAT, Repeat(drawn[-1], 2), Repeat(seed, 5)]
    expected, exact, rounded = (
        head.read(*results(seed, 5), rows, text)
        for head in (TorchHead(HEAD, "cpu"), kernel_head(False), kernel_head(True))
    )
    for found, wanted in zip(exact.guesses(paths, mask, repeats), expected.guesses(paths, mask, repeats), strict=True):
        assert list(found) == list(wanted)
        assert found == pytest.approx(wanted, abs=1e-4)
    assert exact.chain(drawn[0]) == expected.chain(drawn[0])
    path = torch.tensor(paths[0][:MASKS])
    torch.testing.assert_close(exact.logits(path), expected.logits(path), atol=1e-3, rtol=0)
    torch.testing.assert_close(rounded.logits(path), expected.logits(path), atol=0.4, rtol=0)


@pytest.mark.parametrize(
    "place", [Place(3, 1, 0, False), Place(5, 3, 2, False), Place(5, 1, 2, True), Place(6, 2, None, True)]
)
def test_training_scores_a_guess_as_decoding_does(place):
    prompt, answer = tokens(0, 16)[:9], tokens(0, 16)[9:]
    logits, states = results(1, len(answer) + MASKS)
    verifier, masks = (
        Readout.of(logits[rows], states[rows]) for rows in (slice(len(answer)), slice(len(answer), None))
    )
    observation = Observation(
        prompt, answer, verifier, ObservedMasks(masks, torch.arange(MASKS), 3 + torch.arange(MASKS))
    )
    other = Place(1, 1, None, True)  # Its candidates get columns too, and must not count for the first guess.
    batch = guesses_at(HEAD.weights, observation, [place, other], 20)
    scores, columns = candidate_scores(HEAD.weights, HEAD.vectors, batch)
    trained = scores[0, columns].where(scores[0, columns] > RULED_OUT / 2, -torch.inf).softmax(-1).topk(4)

    anchor = place.target - place.distance
    guesser = TorchHead(HEAD, "cpu").read(logits, states, [anchor, 7, 8, 9], prompt + answer[:anchor])
    repeat = Repeats(prompt + answer[: place.target]).after() if place.is_tree else NO_REPEAT
    (found,) = guesser.guesses([answer[anchor : place.target]], place.mask_row, [repeat])
    assert found == pytest.approx(dict(zip(trained.indices.tolist(), trained.values.tolist(), strict=True)), abs=1e-4)


@pytest.fixture(scope="module")
def drafter_folder(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("drafter"), read_network(CAUSAL)
    save_drafter(
        folder, load_drafter(DATA / "format-1" / "drafter", network), network, {}, random_head(network.head).weights
    )
    return folder


@pytest.mark.parametrize("temperature", [0, 1])
def test_every_engine_makes_the_same_drafts_and_plain_decodings_text(drafter_folder, temperature):
    drafts = []
    for engine in ("eager", "tuned", "graphs", "transformers"):
        model = decoding.load(CAUSAL, device="cpu", adapter=drafter_folder, engine=engine)
        assert model.engine.notice is None
        model.engine.cost_curve = FLAT
        lanes = ["ar", "tree", "linear", "quadratic", "packed", "branched"]
        plain, *others = collect(race(model, "sun", lanes, 3, 12, temperature))["lanes"]
        assert all(lane["tokens"] == plain["tokens"] for lane in (others[:1] if temperature else others))
        drafts.append([[cell["id"] for step in lane["steps"] for cell in step["draft"]] for lane in others])
    assert all(drafts[0])
    assert drafts == [drafts[0]] * 4


def test_a_head_that_names_a_token_past_the_vocabulary_or_is_of_a_later_version_is_refused(drafter_folder, tmp_path):
    folder = shutil.copytree(drafter_folder, tmp_path / "copy")
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "head-1.safetensors").items()}
    tensors["common"][0] = 10**6
    save_file(tensors, folder / "head-1.safetensors")
    with pytest.raises(LoadError, match="tokens that this model lacks"):
        decoding.load(CAUSAL, adapter=folder)
    config = json.loads((folder / "drafter.json").read_text())
    config["head"]["version"] += 1
    (folder / "drafter.json").write_text(json.dumps(config))
    with pytest.raises(LoadError, match="Upgrade"):
        decoding.load(CAUSAL, adapter=folder)
