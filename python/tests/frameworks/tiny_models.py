"""Tiny random Transformers models with samples for them. Each `Head` is one way to compute a loss."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import tokenizers
import torch
import transformers as hf
from torch.nn.utils.rnn import pad_sequence

VOCABULARY = 40
IMAGE_TOKEN = VOCABULARY - 1
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {"vocab_size": VOCABULARY, "initializer_range": 0.3, "pad_token_id": 0, **SIZES}
BERT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, **TEXT}
TWO_SIDES = {"vocab_size": VOCABULARY, "d_model": 16, "dropout": 0, "init_std": 0.3, "pad_token_id": 0}
for side in ("encoder", "decoder"):
    TWO_SIDES |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}


def built(model, config):
    """Names the classes now, so that their modules are imported before any process is forked."""

    def build():
        torch.manual_seed(0)
        return model(config())

    return build


def llama(model=hf.LlamaForCausalLM, **changes):
    return built(model, partial(hf.LlamaConfig, **TEXT | changes))


def bert(model, **changes):
    return built(model, partial(hf.BertConfig, **BERT | changes))


def mixtral(**changes):
    return built(
        hf.MixtralForCausalLM, partial(hf.MixtralConfig, num_key_value_heads=2, num_local_experts=4, **TEXT | changes)
    )


def wav2vec2(reduction):
    quiet = dict.fromkeys(
        ["hidden_dropout", "activation_dropout", "attention_dropout", "final_dropout", "layerdrop"], 0
    )
    convolutions = {"conv_dim": (8,), "conv_stride": (2,), "conv_kernel": (2,), "num_conv_pos_embeddings": 2}
    options = {"feat_extract_norm": "layer", "num_conv_pos_embedding_groups": 1, "mask_time_prob": 0}
    return built(
        hf.Wav2Vec2ForCTC,
        partial(hf.Wav2Vec2Config, ctc_loss_reduction=reduction, **TEXT | quiet | convolutions | options),
    )


def llava_config():
    vision = hf.CLIPVisionConfig(image_size=4, patch_size=2, **SIZES)
    return hf.LlavaConfig(
        vision_config=vision, text_config=hf.LlamaConfig(**TEXT), image_token_index=IMAGE_TOKEN, vision_feature_layer=-1
    )


def with_room_for(model, tokens, in_backward=False):
    """Fails as a GPU does when a training batch has more tokens. Returns the model, and a list of the failures."""
    failures = []

    def fail(*_):
        failures.append(tokens)
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    def check(module, inputs, output):
        if module.training and inputs[0].numel() > tokens:
            # The embedding's gradient comes last, so the others have been added to by then.
            output.register_hook(fail) if in_backward else fail()

    model.get_input_embeddings().register_forward_hook(check)
    return model, failures


def tokens(rng, shortest=3, longest=20):
    return torch.from_numpy(rng.integers(3, IMAGE_TOKEN, rng.integers(shortest, longest)))


def answer(rng):
    ids = tokens(rng)
    return {"input_ids": ids, "labels": ids.masked_fill(torch.arange(len(ids)) < rng.integers(len(ids)), -100)}


def plain_text(rng):
    ids = tokens(rng)
    return {"input_ids": ids, "labels": ids}


def masked_text(rng):
    """Some samples have no label at all."""
    ids = tokens(rng)
    return {"input_ids": ids, "labels": ids.masked_fill(torch.from_numpy(rng.random(len(ids)) < 0.8), -100)}


def tagged_text(rng):
    ids = tokens(rng)
    return {"input_ids": ids, "labels": ids % 3}


def labelled(label):
    return lambda rng: {"input_ids": tokens(rng), "labels": torch.tensor(label(rng))}


def question(rng):
    """Of one length: this head also scores the padding, so its loss depends on how much there is."""
    return {"input_ids": tokens(rng, 9, 10), "start_positions": torch.tensor(1), "end_positions": torch.tensor(2)}


def translation(rng):
    return {"input_ids": tokens(rng), "labels": tokens(rng, 1, 12)}


def spectrogram(rng):
    return {"input_features": torch.from_numpy(rng.normal(size=(4, 8))).float(), "labels": tokens(rng, 1, 12)}


def waveform(rng):
    return {
        "input_values": torch.from_numpy(rng.normal(size=rng.integers(16, 40))).float(),
        "labels": tokens(rng, 1, 4),
    }


def captioned_image(rng):
    ids = torch.cat([torch.full((4,), IMAGE_TOKEN), tokens(rng, 2, 12)])
    image = torch.from_numpy(rng.normal(size=(3, 4, 4))).float()
    return {"input_ids": ids, "labels": ids.masked_fill(ids == IMAGE_TOKEN, -100), "pixel_values": image}


def pad(samples):
    """An ordinary collator, which knows nothing of snugbatch."""
    batch = {}
    for name in samples[0]:
        column = [torch.as_tensor(sample[name]) for sample in samples]
        filling = -100 if name == "labels" else 0
        batch[name] = pad_sequence(column, True, filling) if column[0].ndim == 1 else torch.stack(column)
        if name in ("input_ids", "input_values"):
            batch["attention_mask"] = pad_sequence([torch.ones(len(each), dtype=int) for each in column], True)
    return batch


def tokenizer():
    """Knows the words w3 to w38."""
    words = ["<pad>", "<unk>", "<end>", *(f"w{number}" for number in range(3, IMAGE_TOKEN))]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", unk_token="<unk>", eos_token="<end>")


def words(rng, shortest=2, longest=12):
    return "".join(f"w{token} " for token in tokens(rng, shortest, longest))


def samples_of(sample, count=24):
    rng = np.random.default_rng(0)
    return [sample(rng) for _ in range(count)]


def models_own_loss(model, inputs):
    return model(**inputs).loss


def smoothed_loss(model, inputs):
    logits, labels = model(inputs["input_ids"], inputs["attention_mask"]).logits, inputs["labels"]
    return torch.nn.functional.cross_entropy(logits[:, :-1].transpose(1, 2), labels[:, 1:], label_smoothing=0.1)


def loss_by_count(outputs, labels, num_items_in_batch):
    total = torch.nn.functional.cross_entropy(outputs.logits[:, :-1].transpose(1, 2), labels[:, 1:], reduction="sum")
    return total / num_items_in_batch


@dataclass
class Head:
    build: object
    sample: object
    batching: dict = field(default_factory=lambda: {"max_padded": 50})
    #: More training arguments, and more arguments of the trainer.
    arguments: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    loss: object = models_own_loss
    trainer: type = hf.Trainer


PACKED = {"sampler": "packing", "max_total": 40}
GPT2 = {
    "vocab_size": VOCABULARY,
    "n_embd": 16,
    "n_layer": 1,
    "n_head": 2,
    "resid_pdrop": 0,
    "embd_pdrop": 0,
    "attn_pdrop": 0,
}
T5 = {
    "vocab_size": VOCABULARY,
    "d_model": 16,
    "d_kv": 8,
    "d_ff": 16,
    "num_layers": 1,
    "num_heads": 2,
    "dropout_rate": 0,
}
WHISPER = {
    "num_mel_bins": 4,
    "max_source_positions": 4,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
}
gpt2 = built(hf.GPT2LMHeadModel, partial(hf.GPT2Config, bos_token_id=1, eos_token_id=2, **GPT2))
t5 = built(hf.T5ForConditionalGeneration, partial(hf.T5Config, decoder_start_token_id=0, **T5))
bloom = built(hf.BloomForCausalLM, partial(hf.BloomConfig, vocab_size=VOCABULARY, hidden_size=16, n_layer=1, n_head=2))
llava = built(hf.LlavaForConditionalGeneration, llava_config)
classifier = bert(hf.BertForSequenceClassification, num_labels=3)
classified = labelled(lambda rng: rng.integers(3))

HEADS = {
    "causal": Head(llama(), answer),
    "causal, packed": Head(llama(), answer, PACKED),
    "causal, in few shapes": Head(llama(), answer, {"max_padded": 60, "max_shapes": 2}),
    "causal, every token a label": Head(gpt2, plain_text),
    "causal, smoothed": Head(llama(), plain_text, arguments={"label_smoothing_factor": 0.1}, loss=smoothed_loss),
    "causal, a loss function": Head(llama(), plain_text, options={"compute_loss_func": loss_by_count}),
    "mixture of experts": Head(mixtral(), answer),
    "mixture of experts, packed": Head(mixtral(), answer, PACKED),
    "masked": Head(bert(hf.BertForMaskedLM), masked_text),
    "sequence classification": Head(classifier, classified),
    "sequence classification, in few shapes": Head(classifier, classified, {"max_padded": 60, "max_shapes": 2}),
    "sequence classification by a decoder": Head(llama(hf.LlamaForSequenceClassification, num_labels=3), classified),
    "regression": Head(bert(hf.BertForSequenceClassification, num_labels=1), labelled(lambda rng: rng.random())),
    "token classification": Head(bert(hf.BertForTokenClassification, num_labels=3), tagged_text),
    "question answering": Head(bert(hf.BertForQuestionAnswering), question),
    "encoder-decoder, T5": Head(t5, translation, {"max_padded": 70}, trainer=hf.Seq2SeqTrainer),
    "encoder-decoder, BART": Head(
        built(hf.BartForConditionalGeneration, partial(hf.BartConfig, **TWO_SIDES)), translation
    ),
    "speech, Whisper": Head(
        built(hf.WhisperForConditionalGeneration, partial(hf.WhisperConfig, **TWO_SIDES | WHISPER)), spectrogram
    ),
    "speech, summed CTC": Head(wav2vec2("sum"), waveform, {"max_padded": 100}),
    "speech, mean CTC": Head(wav2vec2("mean"), waveform, {"max_padded": 100}),
    "vision-language": Head(llava, captioned_image),
    "vision-language, packed": Head(llava, captioned_image, PACKED),
}
