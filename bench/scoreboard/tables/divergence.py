"""What quantisation costs: KL divergence from the float32 model, against llama.cpp's."""

import math
from collections.abc import Iterator
from functools import partial

from scoreboard.decoder import divergence
from scoreboard.errors import ScoreboardError
from scoreboard.models.files import GPT2, SMOLLM2, Model
from scoreboard.peer import LLAMA_CPP
from scoreboard.row import Contestant, Row, Unit
from scoreboard.venue import Venue

NATS = Unit("nats")
FLOOR = 1 / 1.1

# llama.cpp's file, by the form of the weights that fuselet runs.
PEER_KINDS = {kind: kind for kind in divergence.KINDS} | {"q8": "Q8_0", "q4": "Q4_0"}


def _contestants(venue: Venue, model: Model, form: str) -> list[Contestant]:
    venue.entered.add(LLAMA_CPP)
    theirs = divergence.of_llama_cpp(model, venue.fuselet.threads)
    text = venue.scratch / "prose.txt"
    text.write_text(divergence.text(model), "utf-8")
    options = ["--file", text, "--context", divergence.WINDOW, "--reference", model.folder()]
    ours = venue.fuselet.query("perplexity", *model.target(form), *options)
    # Each side has its own reference. They agree only if both scored the same tokens alike.
    for key in ("tokens", "reference_perplexity"):
        if not math.isclose(ours[key], theirs[key], rel_tol=2e-5):
            raise ScoreboardError(
                f"{model.name}: {key} is {ours[key]} in fuselet and {theirs[key]} in transformers"
            )
    kind = PEER_KINDS[form]
    return [
        Contestant("fuselet", lambda _: float(ours["kl_divergence"])),
        Contestant(f"{LLAMA_CPP.name} {kind}", lambda _: float(theirs["kl_divergence"][kind])),
    ]


def rows(venue: Venue) -> Iterator[Row]:
    for model in (SMOLLM2, GPT2):
        for form in PEER_KINDS:
            field = partial(_contestants, venue, model, form)
            yield Row(f"accuracy/{model.name}/{form}", NATS, FLOOR, field)
