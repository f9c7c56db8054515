"""Check whether one model can be the draft model of another."""

from decoding.errors import LoadError
from decoding.models.locating import Located
from decoding.models.tokenizer import Tokenizer


def require_fit_to_draft(draft: Located, main: Located) -> None:
    """Refuse a pair to which an id means different tokens. Only their markers may differ, and spare ids at the end."""
    for found in (main, draft):
        if found.bare_profile().any_order:
            raise LoadError(
                f"{found.name} is an any-order model, and drafting with a second model needs two that write left to "
                "right. Leave the draft model out, or choose another."
            )
    main_tokens, main_added = _vocabulary(main)
    draft_tokens, draft_added = _vocabulary(draft)
    spare = (main_tokens.keys() ^ draft_tokens.keys()) & (main_added | draft_added)
    markers_in_both = main_added & draft_added
    must_agree = (main_tokens.keys() | draft_tokens.keys()) - spare - markers_in_both
    differing = [token for token in must_agree if main_tokens.get(token) != draft_tokens.get(token)]
    if differing:
        first = min(differing)
        raise LoadError(
            f"{draft.name} cannot draft for {main.name}: their vocabularies differ in {len(differing):,} token(s). "
            f"Id {first} is {_quoted(draft_tokens.get(first))} to the first and {_quoted(main_tokens.get(first))} to "
            "the second. Choose a draft model with the same tokenizer, such as a smaller one of the same family."
        )


def _vocabulary(found: Located) -> tuple[dict[int, str], set[int]]:
    return Tokenizer(found.folder, by_model_type=found.family.known_to_transformers).vocabulary()


def _quoted(token: str | None) -> str:
    return "nothing" if token is None else repr(token[:40])
