"""`decoding.stream`: its pieces join to `generate`'s text, whatever the tokens are."""

import json
from contextlib import contextmanager

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import decoding
from decoding.models.tokenizer import Tokenizer
from tests.conftest import PROBLEM
from tests.models import families
from tests.scripted import reciting


@pytest.mark.parametrize("options", [{}, {"schedule": "ar"}, {"schedule": "tree", "temperature": 1.5, "seed": 3}])
def test_the_pieces_join_to_the_text_and_come_call_by_call(classroom_model, options):
    run = decoding.generate(classroom_model, PROBLEM, **options)
    pieces = list(decoding.stream(classroom_model, PROBLEM, **options))
    assert "".join(pieces) == run.text
    assert all(pieces)
    assert run.nfe / 2 < len(pieces) <= run.nfe


def test_text_that_is_written_out_of_order_comes_in_order(anyorder):
    pieces = decoding.stream(anyorder, PROBLEM, order="confidence")
    assert "".join(pieces) == decoding.generate(anyorder, PROBLEM, order="confidence").text


def test_a_real_model_never_sends_half_a_character(smollm):
    options = {"prompt": "日本語 😀 日本語 😀 日本語 😀 日本", "schedule": "ar", "raw": True, "max_new_tokens": 14}
    pieces = list(decoding.stream(smollm, **options))
    assert "".join(pieces) == decoding.generate(smollm, **options).text
    assert "😀" in "".join(pieces)
    assert "\ufffd" not in "".join(pieces)


def test_the_beginning_of_a_stop_marker_is_held_back_until_it_is_seen_not_to_be_one():
    model = reciting("block", [0, 1, 2, 0, 1, 2, 3], stops=[(1, 2, 3)])
    assert list(decoding.stream(model, [0], "ar")) == ["a", " b c a"]


def test_bad_input_raises_at_once_and_closing_frees_the_cache(classroom_model, monkeypatch):
    with pytest.raises(decoding.InputError, match="empty"):
        decoding.stream(classroom_model, "")
    engine, held = classroom_model.engine, []
    own_cache = engine.own_cache

    @contextmanager
    def watched(*arguments):
        with own_cache(*arguments) as cache:
            held.append(cache)
            yield cache

    monkeypatch.setattr(engine, "own_cache", watched)
    pieces = decoding.stream(classroom_model, PROBLEM)
    next(pieces)
    assert held[0].storage is not None
    pieces.close()
    assert held[0].storage is None


def word_level():
    names = ["<unk>", " ", " '", "'", " n", "'t", "t", "s", "ve", "v", "e", " .", ".", "a"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({name: i for i, name in enumerate(names)}, "<unk>"))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    return tokenizer, {"clean_up_tokenization_spaces": True}


KINDS = {
    "byte fallback": (lambda: families.sentencepiece("x"), ["<0xE8>", "<0xAA>", "<0x9E>", "<0x0A>", "▁", "a", "</s>"]),
    "byte level": (lambda: families.byte_level("GPT2Tokenizer", "x", ["<e>"]), ["è", "ª", "ŀ", "Ġ", "a", "<e>"]),
    "tidied spaces": (word_level, [" ", " '", "'", " n", "'t", "t", "s", "v", "e", ".", "a"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_no_later_token_changes_text_that_was_called_settled(tmp_path, kind):
    make, names = KINDS[kind]
    saved, options = make()
    saved.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(options))
    tokenizer, letter = Tokenizer(tmp_path), saved.token_to_id("a")

    @settings(max_examples=500)
    @given(st.lists(st.sampled_from([saved.token_to_id(name) for name in names]), max_size=8))
    def check(ids):
        for end in range(len(ids) + 1):
            assert tokenizer.decode(ids).startswith(tokenizer.settled_text(ids[:end]))
        assert tokenizer.settled_text([*ids, letter]) == tokenizer.decode([*ids, letter])

    check()
