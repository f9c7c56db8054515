"""Whether one model can draft for another."""

from decoding.errors import LoadError
from decoding.models.families import CAUSAL, SETDLM
from decoding.models.locating import Located
from decoding.models.tokenizer import Tokenizer


def require_fit_to_draft(draft: Located, main: Located) -> None:
    """An id must mean the same to both. Only their markers may differ, and spare ids at the end."""
    for found in (main, draft):
        if found.family is SETDLM:
            raise LoadError(
                f"{found.name} is an any-order model, and drafting with a second model needs two that write left to "
                "right. Leave the draft model out, or choose another."
            )
    (ours, our_added), (theirs, their_added) = (
        Tokenizer(found.folder, by_model_type=found.family is CAUSAL).vocabulary() for found in (main, draft)
    )
    spare = ((ours.keys() ^ theirs.keys()) & (our_added | their_added)) | (our_added & their_added)
    differing = sorted(at for at in (ours.keys() | theirs.keys()) - spare if ours.get(at) != theirs.get(at))
    if differing:
        at = differing[0]
        to_main, to_draft = (repr(names[at][:40]) if at in names else "nothing" for names in (ours, theirs))
        raise LoadError(
            f"{draft.name} cannot draft for {main.name}: their vocabularies differ in {len(differing):,} token(s). "
            f"Id {at} is {to_draft} to the first and {to_main} to the second. Choose a draft model with the same "
            "tokenizer, such as a smaller one of the same family."
        )
