"""The cache-free Packed-SS that is written for readers agrees with the real schedule."""

from hypothesis import given
from hypothesis import strategies as st

from decoding import generate
from decoding.schedules.cache_free import packed_ss
from tests.conftest import PROBLEM
from tests.scripted import EOS, moody


def cache_free(model, prompt, width, cap):
    def call(rows):
        return model.logits(rows, model.engine.new_cache(len(rows)))

    return packed_ss(call, model.layout, prompt, width, cap, {marker[0] for marker in model.stops})


@given(st.sampled_from(["block", "adapted"]), st.integers(1, 8), st.integers(0, 999), st.integers(1, 30))
def test_the_readers_algorithm_1_gives_the_real_schedules_tokens_and_calls(layout, width, seed, cap):
    model = moody(layout, seed, stops=[(EOS,)] if seed % 2 else [])
    run = generate(model, [1, 2], "packed", width, cap)
    assert cache_free(model, [1, 2], width, cap) == (run.tokens, run.nfe)


def test_the_readers_algorithm_1_agrees_on_a_real_model(classroom_model):
    run = generate(classroom_model, PROBLEM, "packed", 15)
    assert cache_free(classroom_model, classroom_model.prompt_ids(PROBLEM, 1), 15, 128) == (run.tokens, run.nfe)
