"""A tokenizer that knows the letters a to z as words, and marks a text's start and end."""

import string

import tokenizers
import transformers

TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool.name }} {% endfor %}"
    "{% for message in messages %}{{ message.role }} {{ message.content }} <end> {% endfor %}"
)
CHATS = [[{"role": "user", "content": "a b"}, {"role": "assistant", "content": "c " * size}] for size in (1, 4, 2)]


def word_tokenizer():
    words = ["<pad>", "<unk>", "<start>", "<end>", *string.ascii_lowercase]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    marks = [("<start>", 2), ("<end>", 3)]
    core.post_processor = tokenizers.processors.TemplateProcessing("<start> $A <end>", special_tokens=marks)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", unk_token="<unk>", eos_token="<end>", chat_template=TEMPLATE
    )
