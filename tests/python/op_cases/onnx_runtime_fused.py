"""The `com.microsoft` ops of ONNX Runtime's transformer optimiser, against ONNX Runtime."""

import numpy as np
from op_harness import Case, Misuse, f32, floats, i32, i64, ints
from op_oracles import load_torch, onnx_case, torch_case

F = load_torch().nn.functional


def runtime_case(op, operands, **attrs):
    case = onnx_case(f"com.microsoft.{op}", operands, runtime=True, **attrs)
    return case.within(rtol=1e-4, atol=2e-5)


def small(*shape):
    return floats(*shape, low=-1, high=1)


def padding_masks(queries, keys):
    per_key = (np.arange(keys) < [[keys], [2]]).astype(i32)
    return [np.array([keys, 2], i32), per_key, ints(2, queries, keys, low=0, high=2) | per_key[1]]


def activations():
    x, bias = floats(2, 3, 4), floats(4)
    yield runtime_case("Gelu", [x])
    yield runtime_case("BiasGelu", [x, bias])
    yield runtime_case("FastGelu", [x])
    yield runtime_case("FastGelu", [x, bias])
    yield runtime_case("QuickGelu", [x], alpha=1.5)
    yield torch_case(
        "com.microsoft.GemmFastGelu",
        [small(2, 3, 5), small(5, 4), bias],
        lambda x, w, bias: F.gelu(x @ w + bias, approximate="tanh"),
    )
    yield torch_case(
        "com.microsoft.BiasSplitGelu",
        [x, bias],
        lambda x, bias: (x + bias)[..., :2] * F.gelu((x + bias)[..., 2:]),
    )
    yield Case("com.microsoft.BiasAdd", [x, bias, floats(2, 3, 4)], lambda x, b, s: x + b + s)
    yield Misuse("com.microsoft.FusedGemm", [floats(2, 2)] * 2, "no activation", activation="Shape")
    yield Misuse("com.microsoft.BiasGelu", [x, floats(3)], "a bias of shape [4]")

    yield runtime_case("FusedMatMul", [x, floats(2, 5, 4)], transB=1, alpha=0.25)
    yield runtime_case("FusedMatMul", [x, floats(2, 3, 5)], transA=1)
    yield runtime_case("FusedMatMul", [x, floats(5, 3, 4)], transBatchA=1, transBatchB=1, transB=1)


def fused_activations():
    gemm = [small(2, 3), small(4, 3), small(4)]
    yield runtime_case("FusedGemm", gemm, transB=1, activation="Tanh")
    yield runtime_case("FusedGemm", gemm, transB=1, activation="LeakyRelu", activation_alpha=0.3)
    conv = [small(2, 3, 5, 4), small(6, 3, 2, 2), small(6)]
    yield runtime_case("FusedConv", [*conv, small(2, 6, 4, 3)], activation="Relu")
    for name in ["Clip", "HardSigmoid"]:
        yield runtime_case("FusedConv", conv, activation=name, activation_params=[0.3, 0.6])


def norms():
    x, gamma, beta, bias = floats(2, 3, 4), floats(4), floats(4), floats(4)
    yield runtime_case("SkipLayerNormalization", [x, floats(3, 4), gamma], epsilon=0.1)
    yield runtime_case("SkipLayerNormalization", [x, floats(2, 3, 4), gamma, beta, bias], results=4)
    yield runtime_case("SkipSimplifiedLayerNormalization", [x, x[:1], gamma, bias], results=4)

    ids, segments = ints(2, 3, low=0, high=9), ints(2, 3, low=0, high=2)
    words, places, kinds = floats(9, 4), floats(5, 4), floats(2, 4)
    mask, positions = padding_masks(3, 3)[1], np.array([[4, 0, 2]], i32)
    embed = "EmbedLayerNormalization"
    yield runtime_case(embed, [ids, segments, words, places, kinds, gamma, beta, mask], results=2)
    operands = [ids, None, words, places, None, gamma, beta, None, positions]
    yield runtime_case(embed, operands, results=3)
    yield Misuse(f"com.microsoft.{embed}", [ids, segments, *operands[2:]], "come together")


def packed_attention():
    projection = [small(2, 3, 5), small(5, 24), small(24)]
    left_padded, all_masked = np.array([3, 3, 0, 1], i32), np.zeros((2, 3), i32)
    for mask in [None, *padding_masks(3, 3), left_padded]:
        yield runtime_case("Attention", [*projection, mask], num_heads=2)
    yield runtime_case("Attention", [*projection, all_masked], num_heads=2, mask_filter_value=-9.0)
    with_past = [*projection, padding_masks(3, 7)[1], small(2, 2, 2, 4, 4)]
    yield runtime_case("Attention", with_past, results=2, num_heads=2, unidirectional=1)
    with_bias = [*projection, None, None, small(1, 2, 3, 3)]
    yield runtime_case("Attention", with_bias, num_heads=2, scale=0.3, qkv_hidden_sizes=[6, 6, 12])
    op = "com.microsoft.Attention"
    yield Misuse(op, projection, "do_rotary", num_heads=2, do_rotary=1)
    yield Misuse(op, [*projection, np.ones(5, i32)], "does not suit a batch of 2", num_heads=2)


def multi_head_attention():
    op, heads = "MultiHeadAttention", {"num_heads": 2}
    q, k, v, bias = small(2, 3, 8), small(2, 5, 8), small(2, 5, 6), small(22)
    for mask in [None, *padding_masks(3, 5)]:
        yield runtime_case(op, [q, k, v, bias, mask], **heads)
    yield runtime_case(op, [q, k, v, None, None, small(2, 1, 3, 5)], scale=0.3, **heads)
    cached = [small(2, 2, 5, 4), small(2, 2, 5, 4)]
    yield runtime_case(op, [q, *cached, small(24)], **heads)
    fresh = [q, small(2, 3, 8), small(2, 3, 8)]
    yield runtime_case(
        op, [*fresh, None, None, None, *cached], results=3, unidirectional=1, **heads
    )

    def unpacked(packed):
        q, k, v = packed.permute(3, 0, 2, 1, 4)
        return ((q @ k.transpose(2, 3) / 2).softmax(-1) @ v).transpose(1, 2).flatten(2)

    yield torch_case(f"com.microsoft.{op}", [small(2, 5, 2, 3, 4)], unpacked, **heads)
    yield Misuse(f"com.microsoft.{op}", [q, k], "queries, keys and values", **heads)


def group_query_attention():
    def case(fresh, past, lengths, *more, packed=False, **attrs):
        batch = len(lengths)
        qkv = [small(batch, fresh, 16 * heads) for heads in (4, 2, 2)]
        if packed:
            qkv = [np.concatenate(qkv, -1), None, None]
        cache = [None if past is None else small(batch, 2, past, 16) for _ in range(2)]
        operands = [*qkv, *cache, np.array(lengths, i32) - 1, i32.type(max(lengths)), *more]
        attrs |= {"num_heads": 4, "kv_num_heads": 2}
        return runtime_case("GroupQueryAttention", operands, results=3, **attrs)

    tables = [small(12, 8), small(12, 8)]
    yield case(3, None, [3, 3])
    yield case(3, 0, [3], *tables, do_rotary=1, packed=True)
    given = np.array([[3, 0, 9, 1], [5, 5, 2, 2]])
    yield case(4, 0, [4, 4], *tables, given, do_rotary=1)
    yield case(4, 2, [6], *tables, given[:1], do_rotary=1)
    yield case(1, 5, [6, 3], *tables, do_rotary=1, rotary_interleaved=1)
    yield case(1, 9, [6, 3], softcap=0.5, scale=0.7)
    yield case(3, 4, [7], local_window_size=2, smooth_softmax=1)
    yield case(
        1, 5, [6, 6], *tables, np.array([[2], [9]]), small(2, 1, 1, 6), small(4), do_rotary=1
    )


def rotary_embeddings():
    op, tables = "RotaryEmbedding", [small(9, 2), small(9, 2)]
    positions = ints(2, 3, low=0, high=9, dtype=i64)
    yield runtime_case(op, [small(2, 3, 8), positions, *tables])
    yield runtime_case(op, [small(2, 5, 3, 4), np.array([4]), *tables], interleaved=1)
    partial = {"num_heads": 2, "rotary_embedding_dim": 4}
    yield runtime_case(op, [small(2, 3, 12), positions, *tables], **partial)
    operands = [np.ones((2, 3, 8), f32), positions, *tables]
    yield Misuse(f"com.microsoft.{op}", operands, "scale of 1", scale=2.0)


def cases():
    yield from activations()
    yield from fused_activations()
    yield from norms()
    yield from packed_attention()
    yield from multi_head_attention()
    yield from group_query_attention()
    yield from rotary_embeddings()
