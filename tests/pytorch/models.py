"""Small, randomly initialised models of common architectures. Each returns one tensor."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.export import Dim

VOCABULARY = 97
TOKENS = 11


@dataclass
class Example:
    module: nn.Module
    # Makes the inputs for a batch size.
    draw: Callable[[int], tuple]
    # The axes of each input that may change.
    dynamic_axes: tuple = (0,)

    def inputs(self, batch=2):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(batch)
            return self.draw(batch)

    @property
    def dynamic_shapes(self):
        return tuple(dict.fromkeys(self.dynamic_axes, Dim.AUTO) for _ in self.inputs())

    def export(self):
        return torch.export.export(self.module, self.inputs(), dynamic_shapes=self.dynamic_shapes)


MODELS: dict[str, Callable[[], Example]] = {}


def listed_in(table):
    """Registers a maker of an example, which is then seeded and ready for inference."""

    def register(make):
        def make_ready():
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                example = make()
                settle(example)
            return example

        table[make.__name__] = make_ready
        return make_ready

    return register


def settle(example):
    """Fresh layers hide faults behind zero biases, unit scales and unused statistics."""
    with torch.no_grad():
        for parameter in example.module.parameters():
            if parameter.numel() > 0 and parameter.min() == parameter.max():
                parameter += 0.1 * torch.randn_like(parameter)
        example.module.eval()
        norms = [m for m in example.module.modules() if isinstance(m, nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1.0
            norm.train()
        if norms:
            example.module(*example.inputs(8))
        example.module.eval()


class Text(nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model = model
        self.options = options

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **self.options)[0]


class TextToText(Text):
    def forward(self, input_ids, attention_mask, decoder_input_ids):
        return self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            decoder_input_ids=decoder_input_ids,
            use_cache=False,
        )[0]


class Vision(Text):
    def forward(self, pixel_values):
        return self.model(pixel_values)[0]


def tokens(batch, length=None):
    """The length changes with the batch, and the last sequence is padded."""
    length = length or TOKENS + batch
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[-1, -3:] = 0
    return torch.randint(3, VOCABULARY, (batch, length)), mask


def token_pairs(batch):
    return *tokens(batch), tokens(batch, 5 + batch)[0]


def images(size):
    return lambda batch: (torch.randn(batch, 3, size, size),)


def text_example(model, **options):
    return Example(Text(model, **options), tokens, dynamic_axes=(0, 1))


ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
TEXT_ENCODER = ENCODER | {"vocab_size": VOCABULARY, "max_position_embeddings": 64}
DECODER = TEXT_ENCODER | {"num_key_value_heads": 2}


@listed_in(MODELS)
def bert():
    from transformers import BertConfig, BertModel

    return text_example(BertModel(BertConfig(**TEXT_ENCODER), add_pooling_layer=False))


@listed_in(MODELS)
def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64}
    config = GPT2Config(vocab_size=VOCABULARY, bos_token_id=1, eos_token_id=2, **sizes)
    return text_example(GPT2LMHeadModel(config), use_cache=False)


@listed_in(MODELS)
def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    return text_example(LlamaForCausalLM(LlamaConfig(**DECODER)), use_cache=False)


@listed_in(MODELS)
def t5():
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(vocab_size=VOCABULARY, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
    return Example(TextToText(T5ForConditionalGeneration(config)), token_pairs, (0, 1))


@listed_in(MODELS)
def vit():
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(image_size=32, patch_size=8, **ENCODER)
    return Example(Vision(ViTModel(config, add_pooling_layer=False)), images(32))


@listed_in(MODELS)
def swin():
    from transformers import SwinConfig, SwinModel

    config = SwinConfig(
        image_size=32, patch_size=2, embed_dim=16, depths=[2, 2], num_heads=[2, 4], window_size=4
    )
    return Example(Vision(SwinModel(config)), images(32))


@listed_in(MODELS)
def resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    return Example(ResNet(BasicBlock, [1, 1, 1, 1], num_classes=10), images(64))


@listed_in(MODELS)
def mobilenet_v3():
    from torchvision.models import mobilenet_v3_small

    return Example(mobilenet_v3_small(width_mult=0.5, num_classes=10), images(64))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            layers = nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(4, outputs), nn.SiLU()
            return nn.Sequential(*layers)

        self.down = nn.ModuleList([block(3, 8), block(8, 16), block(16, 32)])
        self.grow = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up = nn.ModuleList([block(32, 16), block(24, 8)])
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, image):
        fine = self.down[0](image)
        middle = self.down[1](nn.functional.max_pool2d(fine, 2))
        coarse = self.down[2](nn.functional.avg_pool2d(middle, 2))
        x = self.up[0](torch.cat([self.grow(coarse), middle], 1))
        x = nn.functional.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(self.up[1](torch.cat([x, fine], 1)))


@listed_in(MODELS)
def unet():
    return Example(UNet(), images(32))


class Tagger(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 16)
        self.layers = layer(16, 24, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(48, 5)

    def forward(self, input_ids):
        return self.head(self.layers(self.embedding(input_ids))[0])


def fixed_tokens(batch):
    return tokens(batch, TOKENS)[:1]


@listed_in(MODELS)
def lstm():
    return Example(Tagger(nn.LSTM), fixed_tokens)
