"""The tokenizer against the `tokenizers` package, from tokenizer.json and from GGUF files."""

import functools
import json
import random
import subprocess

import corpus
import gguf
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

PUBLISHED = {
    "smollm": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "roberta": "FacebookAI/roberta-base",
}
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
MARK = "\u2581"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN = rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|{LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*{SPACES}"
LLAMA3 = QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
TEKKEN = (
    rf"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{SPACES}"
)


def train(tokenizer, **settings):
    text = corpus.prose()[:60_000] + corpus.code(40_000) + corpus.scripts(20_000)
    trainer = trainers.BpeTrainer(vocab_size=2500, show_progress=False, **settings)
    tokenizer.train_from_iterator(text.splitlines(keepends=True), trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer


def byte_level(regex, normalizer=None, ignore_merges=False):
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence(
        [pre.Split(Regex(regex), "isolated"), pre.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    train(tokenizer, special_tokens=SPECIAL, initial_alphabet=pre.ByteLevel.alphabet())
    # Without its last merges, some words are tokens that only ignore_merges reaches.
    spec = json.loads(tokenizer.to_str())
    del spec["model"]["merges"][-300:]
    return Tokenizer.from_str(json.dumps(spec))


@functools.cache
def pieces():
    """A vocabulary whose merges are all ways to cut each token, as in a converted SentencePiece."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.Metaspace()
    vocab = train(tokenizer, special_tokens=SPECIAL + BYTES, limit_alphabet=300).get_vocab()
    tokens = sorted(vocab, key=vocab.get)
    cuts = [(token[:i], token[i:]) for token in tokens for i in range(1, len(token))]
    return vocab, [(left, right) for left, right in cuts if left in vocab and right in vocab]


def sentencepiece(normalizer, splitter, strip=True, byte_fallback=True, added=()):
    model = models.BPE(*pieces(), unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback)
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    steps = [decoders.Replace(MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1)] * strip)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens(list(added))
    return tokenizer


def prepend_and_mark():
    return norm.Sequence([norm.Prepend(MARK), norm.Replace(" ", MARK)])


TRAINED = {
    "llama2": lambda: sentencepiece(prepend_and_mark(), None),
    "mistral": lambda: sentencepiece(None, pre.Metaspace(prepend_scheme="first", split=False)),
    "gemma": lambda: sentencepiece(
        norm.Replace(" ", MARK), pre.Split(" ", "merged_with_previous"), strip=False
    ),
    "phi3": lambda: sentencepiece(
        prepend_and_mark(),
        None,
        added=[
            AddedToken("<|end|>", rstrip=True, normalized=False, special=True),
            AddedToken("<|end|>x", lstrip=True, normalized=False),
            AddedToken("the", single_word=True, normalized=False),
            AddedToken("<tool>", normalized=True),
        ],
    ),
    "llama3": lambda: byte_level(LLAMA3, ignore_merges=True),
    "tekken": lambda: byte_level(TEKKEN, ignore_merges=True),
    "qwen": lambda: byte_level(QWEN, norm.NFC()),
}


@pytest.fixture(scope="module")
def reference(fetch_model, tmp_path_factory):
    """Returns a tokenizer of `tokenizers`, and the file that describes it."""

    @functools.cache
    def make(name):
        if name in PUBLISHED:
            path = fetch_model(PUBLISHED[name]) / "tokenizer.json"
        else:
            path = tmp_path_factory.mktemp(name) / "tokenizer.json"
            TRAINED[name]().save(str(path))
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer, path

    return make


@pytest.fixture
def check(binary, tmp_path):
    """Asserts that a file gives the ids that a reference gives for a text, and the text for ids."""

    def tokenize(*arguments):
        done = subprocess.run([binary, "tokenize", *arguments], capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def run(path, tokenizer, text):
        (tmp_path / "text").write_bytes(text.encode())
        ours = json.loads(tokenize(path, "--file", tmp_path / "text"))
        theirs = tokenizer.encode(text).ids
        if ours != theirs:
            at = next((i for i, pair in enumerate(zip(ours, theirs)) if pair[0] != pair[1]), -1)
            near = [list(map(tokenizer.id_to_token, ids[at:][:8])) for ids in (ours, theirs)]
            pytest.fail(f"at token {at}: {near[0]} != {near[1]}")
        return lambda ids: tokenize(path, "--decode", ",".join(map(str, ids)))

    return run


def added_texts(tokenizer):
    return [token.content for token in tokenizer.get_added_tokens_decoder().values()][-5:]


@pytest.mark.parametrize("name", [*PUBLISHED, *TRAINED])
def test_a_megabyte_of_mixed_text(reference, check, name):
    tokenizer, path = reference(name)
    decode = check(path, tokenizer, corpus.mixed(added_texts(tokenizer)))
    ids = tokenizer.encode(corpus.prose()[:5000] + corpus.scripts(5000)).ids
    assert decode(ids) == tokenizer.decode(ids, skip_special_tokens=False)


@pytest.mark.parametrize("name", ["gpt2", "minilm", "llama2", "qwen"])
def test_long_words_and_edges(reference, check, name):
    tokenizer, path = reference(name)
    letters = "".join(filter(str.isalpha, corpus.prose()[:50_000]))
    for text in ["", " ", " a ", letters, "a" * 30_000, " " * 30_000, "e\u0323\u0301" * 5000]:
        check(path, tokenizer, text)


BEHAVIORS = ["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"]
COMPONENTS = [
    *[(kind(), None) for kind in (norm.NFC, norm.NFD, norm.NFKC, norm.NFKD, norm.Lowercase)],
    (norm.Sequence([norm.NFD(), norm.StripAccents(), norm.Strip()]), None),
    (norm.Replace(Regex(r"\s+"), "_"), None),
    (norm.BertNormalizer(lowercase=False), pre.BertPreTokenizer()),
    *[(None, kind()) for kind in (pre.Whitespace, pre.WhitespaceSplit, pre.Punctuation)],
    (None, pre.Digits()),
    (None, pre.ByteLevel(add_prefix_space=True)),
    *[(None, pre.Metaspace(prepend_scheme=scheme)) for scheme in ("always", "first", "never")],
    *[
        (None, pre.Split(Regex("[et ]"), how, invert))
        for how in BEHAVIORS
        for invert in (False, True)
    ],
]


@pytest.mark.parametrize(("normalizer", "splitter"), COMPONENTS)
def test_each_component(check, tmp_path, normalizer, splitter):
    tokenizer = sentencepiece(normalizer, splitter)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check(tmp_path, tokenizer, corpus.prose()[:10_000] + corpus.scripts(40_000, ["<s>"]))


def test_unknown_characters_fuse(check, tmp_path):
    tokenizer = sentencepiece(None, pre.Metaspace(), byte_fallback=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check(tmp_path, tokenizer, corpus.scripts(20_000))


def test_damaged_characters_decode_as_the_reference_does(reference, check):
    tokenizer, path = reference("gpt2")
    ids = random.Random(0).choices(range(256), k=5000)
    assert check(path, tokenizer, "")(ids) == tokenizer.decode(ids)


def write_gguf(path, tokenizer, rules):
    spec = json.loads(tokenizer.to_str())
    special = {token["id"] for token in spec["added_tokens"]}
    ids = range(tokenizer.get_vocab_size())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([tokenizer.id_to_token(i) for i in ids])
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in ids])
    writer.add_bos_token_id(1)
    writer.add_add_bos_token(tokenizer.encode("").ids == [1])
    if rules in ("spaced", "unspaced"):
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(i) for i in ids])
        writer.add_add_space_prefix(rules == "spaced")
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(rules)
        writer.add_token_merges([" ".join(pair) for pair in spec["model"]["merges"]])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("gpt2", "gpt-2"),
        ("smollm", "smollm"),
        ("llama3", "llama-bpe"),
        ("qwen", "qwen2"),
        ("tekken", "tekken"),
        ("llama2", "spaced"),
        ("gemma", "unspaced"),
    ],
)
def test_gguf(reference, check, tmp_path, name, rules):
    tokenizer, _ = reference(name)
    write_gguf(tmp_path / "model.gguf", tokenizer, rules)
    text = corpus.code(40_000) + corpus.scripts(40_000, added_texts(tokenizer))
    decode = check(tmp_path / "model.gguf", tokenizer, corpus.prose()[:40_000] + text)
    ids = tokenizer.encode(text[-3000:]).ids
    assert decode(ids) == tokenizer.decode(ids, skip_special_tokens=False)
