"""Generation with guesses from the prompt, against plain decoding of the same text."""

from collections.abc import Iterator
from functools import partial

from scoreboard.errors import ScoreboardError
from scoreboard.models.files import SMOLLM2
from scoreboard.models.text import paragraphs
from scoreboard.row import TOKENS_PER_SECOND, Contestant, Row
from scoreboard.venue import Venue

TOKENS = 160
PASSAGE_CHARACTERS = range(700, 1000)

# The request, and its floor.
TASKS = {
    "quoting": ("Repeat this text exactly:\n\n{passage}", 1.5),
    "free-text": ("Write a short story about a lighthouse keeper.", 0.97),
}
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def _contestants(venue: Venue, form: str, request: str) -> list[Contestant]:
    passage = next(text for text in paragraphs() if len(text) in PASSAGE_CHARACTERS)
    prompt = CHAT.format(request.format(passage=passage))
    greedy = ["--prompt", prompt, "--max-tokens", TOKENS, "--temperature", 0]
    texts: set[str] = set()

    def tokens_per_second(options: list[str], _round: int) -> float:
        result = venue.fuselet.query("generate", *SMOLLM2.target(form), *greedy, *options)
        texts.add(result["text"])
        if len(texts) > 1:
            raise ScoreboardError("speculation changed the greedy text")
        return (len(result["ids"]) - 1) / float(result["decode_seconds"])

    return [
        Contestant("fuselet", partial(tokens_per_second, [])),
        Contestant("without speculation", partial(tokens_per_second, ["--no-speculation"])),
    ]


def rows(venue: Venue) -> Iterator[Row]:
    for form in ("stored", "Q8_0"):
        for task, (request, floor) in TASKS.items():
            field = partial(_contestants, venue, form, request)
            yield Row(f"speculation/S/{form}/{task}", TOKENS_PER_SECOND, floor, field)
