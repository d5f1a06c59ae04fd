"""Sentences to vectors, with the model already loaded."""

from functools import partial

import torch
from sentence_transformers import SentenceTransformer

from scoreboard.models.files import MINILM
from scoreboard.worker import Settings


def settings(sentences: list[str], threads: int) -> Settings:
    torch.set_num_threads(threads)
    model = SentenceTransformer(str(MINILM.folder()), device="cpu")
    for batch_size in (32, 128):
        yield f"{batch_size=}", partial(model.encode, sentences, batch_size=batch_size)
