"""Further architectures, which the tests take only with EXPANDER_TEST_EVERYTHING=1."""

import functools

import torch
from models import (
    DECODER,
    ENCODER,
    TEXT_ENCODER,
    VOCABULARY,
    Example,
    Tagger,
    Text,
    TextToText,
    Vision,
    fixed_tokens,
    images,
    listed_in,
    text_example,
    token_pairs,
    tokens,
)
from torch import nn

ARCHITECTURES = {}


def add(name, make, *arguments, **options):
    bound = functools.partial(make, *arguments, **options)
    bound.__name__ = name
    listed_in(ARCHITECTURES)(bound)


def pretrained_shape(kind, **sizes):
    """The bare model of one of transformers' architectures."""
    from transformers import AutoConfig, AutoModel

    return AutoModel.from_config(AutoConfig.for_model(kind, **sizes))


# ---- Text ----

TOKEN_IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}


def encoder(kind, **sizes):
    return text_example(pretrained_shape(kind, **TEXT_ENCODER | TOKEN_IDS | sizes))


def decoder(kind, **sizes):
    return text_example(pretrained_shape(kind, **DECODER | TOKEN_IDS | sizes), use_cache=False)


def translator(kind, **sizes):
    return Example(TextToText(pretrained_shape(kind, **sizes)), token_pairs, (0, 1))


for kind in ["roberta", "electra", "albert", "mpnet", "roformer", "modernbert", "convbert"]:
    add(kind, encoder, kind)
add(
    "deberta",
    encoder,
    "deberta-v2",
    relative_attention=True,
    position_buckets=8,
    pos_att_type=["p2c", "c2p"],
)
add("distilbert", encoder, "distilbert", hidden_dim=64)
add("clip_text", encoder, "clip_text_model")
for kind in ["qwen2", "phi", "phi3", "gpt_neox", "olmo2", "stablelm", "starcoder2", "bloom", "opt"]:
    add(kind, decoder, kind)
for kind in ["qwen3", "gemma", "gemma2", "gemma3_text"]:
    add(kind, decoder, kind, head_dim=8)
add("mistral", decoder, "mistral", sliding_window=4)
add("gptj", decoder, "gptj", rotary_dim=4)
add("mixtral", decoder, "mixtral", num_local_experts=4)
add("qwen3_moe", decoder, "qwen3_moe", num_experts=4, **EXPERTS)


# Its scan is a Python loop, so the export fixes the length.
@listed_in(ARCHITECTURES)
def mamba():
    return Example(decoder("mamba", state_size=4).module, lambda n: tokens(n, 6))


SEQUENCE_TO_SEQUENCE = TOKEN_IDS | {"vocab_size": VOCABULARY, "d_model": 32}
for side in ["encoder", "decoder"]:
    SEQUENCE_TO_SEQUENCE |= {
        f"{side}_layers": 1,
        f"{side}_attention_heads": 4,
        f"{side}_ffn_dim": 64,
    }
add("bart", translator, "bart", **SEQUENCE_TO_SEQUENCE)
add("marian", translator, "marian", **SEQUENCE_TO_SEQUENCE)


class LanguageModelLoss(Text):
    def forward(self, input_ids, attention_mask):
        labels = input_ids.masked_fill(attention_mask == 0, -100)
        return self.model(input_ids, attention_mask, labels=labels, use_cache=False).loss


@listed_in(ARCHITECTURES)
def llama_loss():
    from transformers import LlamaConfig, LlamaForCausalLM

    return Example(LanguageModelLoss(LlamaForCausalLM(LlamaConfig(**DECODER))), tokens, (0, 1))


# ---- Speech ----


class Transcriber(Text):
    def forward(self, features, decoder_input_ids):
        return self.model(features, decoder_input_ids=decoder_input_ids, use_cache=False)[0]


@listed_in(ARCHITECTURES)
def whisper():
    sizes = {"num_mel_bins": 8, "max_source_positions": 10, "decoder_start_token_id": 1}
    model = pretrained_shape("whisper", **SEQUENCE_TO_SEQUENCE, **sizes)
    return Example(Transcriber(model), lambda n: (torch.randn(n, 8, 20), tokens(n, 5)[0]))


def listener(kind):
    layers = {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
    model = pretrained_shape(kind, **ENCODER, **layers, num_conv_pos_embeddings=16)
    return Example(Vision(model), lambda n: (torch.randn(n, 100 * n),), (0, 1))


add("wav2vec2", listener, "wav2vec2")
add("wavlm", listener, "wavlm")

# ---- Images ----


def viewer(kind, size=32, **sizes):
    return Example(Vision(pretrained_shape(kind, **sizes)), images(size))


def from_torchvision(name, size=64, **options):
    from torchvision.models import get_model

    return Example(get_model(name, **options), images(size))


def from_timm(name, size=64, **options):
    import timm

    return Example(timm.create_model(name, num_classes=10, **options), images(size))


class Segmenter(Text):
    def forward(self, image):
        return self.model(image)["out"]


def segmenter(name):
    example = from_torchvision(name, weights_backbone=None, num_classes=3)
    return Example(Segmenter(example.module), example.draw)


PATCHES = ENCODER | {"image_size": 32, "patch_size": 8}
for kind in ["clip_vision_model", "siglip_vision_model", "deit"]:
    add(kind, viewer, kind, **PATCHES)
add("dinov2", viewer, "dinov2", 48, **PATCHES)
add("beit", viewer, "beit", **PATCHES, use_relative_position_bias=True)
add("segformer", viewer, "segformer", 64, depths=[1] * 4)
add(
    "swinv2",
    viewer,
    "swinv2",
    image_size=32,
    embed_dim=16,
    depths=[2],
    num_heads=[2],
    window_size=4,
)
for name in ["efficientnet_b0", "shufflenet_v2_x0_5", "squeezenet1_1", "regnet_y_400mf", "swin_t"]:
    add(name, from_torchvision, name)
add("deeplab", segmenter, "deeplabv3_mobilenet_v3_large")
add("lraspp", segmenter, "lraspp_mobilenet_v3_large")
for name in ["convnextv2_atto", "tf_mobilenetv3_small_minimal_100", "mobilevit_xxs", "test_nfnet"]:
    add(name, from_timm, name)
for name in ["edgenext_xx_small", "efficientvit_b0", "pvt_v2_b0", "resnest14d", "eca_resnext26ts"]:
    add(name, from_timm, name)
add("xcit", from_timm, "xcit_nano_12_p16_224", depth=2)
add("eva02", from_timm, "eva02_tiny_patch14_224", 56, img_size=56, depth=2)
add("mixer", from_timm, "gmlp_ti16_224", img_size=64, num_blocks=2)

# ---- torch.nn ----

add("gru", lambda: Example(Tagger(nn.GRU), fixed_tokens))
add("rnn", lambda: Example(Tagger(nn.RNN), fixed_tokens))


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Transformer(32, 4, 2, 2, 64, batch_first=True, norm_first=True)

    def forward(self, source, target, padding):
        mask = self.layers.generate_square_subsequent_mask(target.shape[1])
        return self.layers(
            source, target, tgt_mask=mask, src_key_padding_mask=padding, tgt_is_causal=True
        )


@listed_in(ARCHITECTURES)
def transformer():
    def draw(n):
        return torch.randn(n, 7 + n, 32), torch.randn(n, 3 + n, 32), tokens(n, 7 + n)[1] == 0

    return Example(Translator(), draw, (0, 1))
