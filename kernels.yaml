# yaml-language-server: $schema=gen/kernels.schema.json
#
# Every kernel, and which of them each CPU gets. Edit this file, then run scripts/generate.
#
# A row generates its tiles and selects them. Rows are in order of preference: the first that the
# CPU and the request allow wins, and the operator picks among its tiles by the size of each call.
# Candidates are built only for tests, benchmarks and the tuner. docs/spec.md describes the format,
# and `tilewright list FAMILY` explains a family's keys.
version: 2

# The rows of these instruction sets were chosen from a model of the core, and not from timing.
modelled: [avxvnni, avx512, avx512vnni, neon, neondot, neoni8mm, neonfp16, neonfhm, sme2, neonv7, neonv7fp16]

families:
  # Sparse weights times dense activations. A tile is pixels x output channels, and one of several
  # channels serves only weights whose nonzeros come in blocks that tall.
  spmm_f32:
    kernels:
      - {isa: avx512, tiles: [1x4, 16x4, 32x4, 48x4]}
      - {isa: avx512, tiles: [1x2, 16x2, 32x2, 48x2]}
      - {isa: avx512, tiles: [1x1, 8x1, 16x1, 32x1, 48x1, 64x1]}
      - {isa: avx2, tiles: [1x4, 8x4, 16x4]}
      - {isa: avx2, tiles: [1x2, 8x2, 16x2]}
      - {isa: avx2, tiles: [1x1, 2x1, 4x1, 8x1, 16x1, 24x1]}
      - {isa: neon, tiles: [1x4, 4x4, 8x4, 16x4]}
      - {isa: neon, tiles: [1x2, 4x2, 8x2, 16x2]}
      - {isa: neon, core: in_order, schedule: split_loads, tiles: [1x1, 4x1, 8x1, 16x1, 24x1]}
      - {isa: neon, tiles: [1x1, 4x1, 8x1, 16x1, 24x1]}
      - {isa: neonv7, tiles: [1x1, 4x1, 8x1]}
      - {isa: [sse41, wasmsimd], tiles: [1x1, 4x1, 8x1, 12x1]}
      - {isa: scalar, tiles: [1x1, 2x1, 3x1]}

  # Rows that accumulate in f16 serve only callers who allow that.
  spmm_f16:
    kernels:
      - {isa: avx512, tiles: [1x1, 8x1, 16x1, 32x1, 48x1, 64x1]}
      - {isa: avx2, tiles: [1x4, 8x4, 16x4]}
      - {isa: avx2, tiles: [1x2, 8x2, 16x2]}
      - {isa: avx2, tiles: [1x1, 2x1, 4x1, 8x1, 16x1, 24x1]}
      - {isa: neonfp16, core: in_order, accumulate: f16, schedule: split_loads,
         tiles: [1x1, 8x1, 16x1, 24x1, 32x1, 48x1]}
      - {isa: neonfp16, accumulate: f16, tiles: [1x1, 8x1, 16x1, 24x1, 32x1, 48x1]}
      - {isa: neon, tiles: [1x4, 4x4, 8x4, 16x4]}
      - {isa: neon, tiles: [1x2, 4x2, 8x2, 16x2]}
      - {isa: neonfhm, tiles: [8x1, 16x1, 24x1]}
      - {isa: neon, tiles: [1x1, 4x1, 8x1, 16x1]}
      - {isa: neonv7fp16, accumulate: f16, tiles: [8x1, 16x1]}
      - {isa: neonv7, tiles: [1x1, 4x1, 8x1]}
      - {isa: [sse41, wasmsimd], tiles: [1x1, 4x1, 8x1, 12x1]}
      - {isa: scalar, tiles: [1x1, 2x1, 3x1]}
    candidates:  # With the rows above, each f16 ISA has four tiles in each of three schedules.
      - {isa: neonfp16, accumulate: f16, schedule: [pipelined, x2], tiles: [8x1, 16x1, 24x1, 32x1]}
      - {isa: neonv7fp16, accumulate: f16, tiles: [24x1, 32x1]}
      - {isa: neonv7fp16, accumulate: f16, schedule: [pipelined, x2], tiles: [8x1, 16x1, 24x1, 32x1]}

  # A tile is a number of pixels.
  spmm_i8:
    kernels:
      - {isa: [avx512vnni, avx512, avxvnni, avx2], tiles: [1, 8, 32, 64]}
      - {isa: sse41, tiles: [1, 8, 32]}
      - {isa: neondot, core: in_order, schedule: split_loads, tiles: [1, 8, 16, 24, 32, 40, 48, 56, 64]}
      - {isa: neondot, tiles: [1, 8, 16, 24, 32, 40, 48, 56, 64]}
      - {isa: neon, tiles: [1, 8, 16, 32]}
      - {isa: neonv7, tiles: [1, 8, 16]}
      - {isa: wasmsimd, tiles: [1, 8, 16, 32], modelled: true}
      - {isa: scalar, tiles: [1, 4]}

  # Dense products. A tile is rows x columns of the output. The operator asks for each form apart:
  # `dot` for few columns or a transposed B, and `edge` for the last columns of an unpacked B.
  #
  # An `outer` row takes the calls that repay entering the matrix unit, and the row below it takes
  # the others from the same weights. docs/internals/sme2.md has the sources of these thresholds.
  gemm_f32:
    kernels:
      - {isa: sme2, form: wide, schedule: outer, tiles: 16x64,
         when: {min_rows: 4, min_columns: 16, min_multiplies: 32768}}
      - {isa: sme2, form: wide, tiles: [1x32, 4x16], kc: 65536}
      - {isa: avx512, tiles: [1x128, 2x64, 4x64, 5x64, 6x32, 6x64, 8x16, 8x32]}
      - {isa: avx2, tiles: [1x64, 2x32, 3x32, 4x16, 5x16, 6x16, 8x8]}
      - {isa: avx2, form: dot, tiles: [1x4, 2x4, 3x4, 4x1, 8x1]}
      - isa: avx2
        form: edge
        tiles: [{size: 1x4, unroll: 4}, {size: 1x8, unroll: 4}, {size: 1x16, unroll: 3},
                {size: 1x24, unroll: 2}, 1x56, 2x32, 4x16, 8x8]
      - {isa: neon, core: in_order, schedule: split_loads, tiles: [1x16, 1x32, 2x16, 4x16, 5x16, 8x8]}
      - {isa: neon, tiles: [1x16, 1x32, 2x16, 4x16, 5x16, 8x8]}
      - {isa: neon, form: dot, tiles: [1x4, 4x4]}
      - {isa: neon, form: edge, tiles: [{size: 1x4, unroll: 2}, {size: 1x8, unroll: 2}, 4x8]}
      - {isa: sse41, form: edge, tiles: [{size: 1x4, unroll: 4}, {size: 1x8, unroll: 3}]}
      - {isa: [sse41, neonv7, wasmsimd], tiles: [1x16, 4x8]}
      - {isa: [sse41, neonv7, wasmsimd], form: dot, tiles: [1x4, 2x4]}
      - {isa: scalar, tiles: [1x4, 2x4]}

  # The weights are f16, and the sums are f32.
  gemm_f16w:
    kernels:
      - {isa: avx512, tiles: [1x128, 2x64, 4x64, 5x64, 6x64, 8x16, 8x32]}
      - {isa: avx2, tiles: [1x16, 1x64, 2x32, 3x32, 4x16, 5x16, 6x16, 8x8]}
      - {isa: avx2, form: dot, tiles: [1x4, 2x4, 3x4, 8x1]}
      - {isa: avx2, form: edge, tiles: [{size: 1x8, unroll: 4}, {size: 1x16, unroll: 3}, 1x32, 4x16]}
      - {isa: neon, tiles: [1x32, 2x16, 4x16, 8x8]}
      - {isa: neonv7, tiles: [1x16, 4x8]}
      - {isa: [sse41, wasmsimd], tiles: [1x4, 4x4]}
      - {isa: scalar, tiles: 1x4}

  # A is f16 too. A CPU without such a row widens it for gemm_f16w.
  gemm_f16_f32:
    kernels:
      - {isa: sme2, form: wide, schedule: outer, tiles: 16x64,
         when: {min_rows: 4, min_columns: 16, min_multiplies: 32768}}
      - {isa: sme2, form: wide, tiles: [1x32, 4x16]}
      - {isa: neonfhm, tiles: [1x32, 4x16]}

  # The sums and the output are f16 as well, for callers who allow that.
  gemm_f16:
    kernels:
      - {isa: neonfp16, core: in_order, schedule: split_loads, tiles: [1x64, 4x32, 6x16]}
      - {isa: neonfp16, tiles: [1x64, 4x32, 6x16]}
      - {isa: neonfp16, form: dot, tiles: [1x4, 4x4]}
      - {isa: neonfp16, form: edge, tiles: [{size: 1x16, unroll: 2}]}
      - {isa: neonv7fp16, tiles: [1x32, 4x16]}

  # int8 weights, activations that are quantized in each call, and a float output. The two
  # forms with pairs reorder k so that x86's 16-bit sums of two products cannot saturate.
  gemm_qd8:
    kernels:
      - {isa: sme2, form: wide, schedule: outer, tiles: 16x64,
         when: {min_rows: 4, min_columns: 16, min_multiplies: 131072}}
      - {isa: sme2, form: wide, tiles: [1x64, 4x16]}
      # One row reads one panel at a time, since L2 delivers a single stream up to twice as fast.
      - isa: avx512vnni
        tiles: [{size: 1x16, unroll: 4}, {size: 1x32, unroll: 4}, 2x64, 3x64, 4x64, 5x64, 6x64, 8x16, 8x32]
      - {isa: avxvnni, tiles: [1x64, 2x32, 4x16, 6x16]}
      - {isa: avx512, form: [panel_pairs, panels], tiles: [1x32, 3x32, 6x32]}
      - isa: avx2
        form: panel_pairs
        tiles: [{size: 1x16, unroll: 2}, 1x32, 1x64, 2x16, 2x32, 3x16, 4x16, 5x16]
      - {isa: avx2, form: lane_pairs, tiles: [1x16, 2x16, 3x16, 4x16, 5x16]}
      - {isa: avx2, tiles: [{size: 1x8, unroll: 4}, 1x32, 2x32, 3x16, 4x16, 5x8, 5x16]}
      - {isa: sse41, tiles: [1x8, 3x8]}
      - {isa: neoni8mm, tiles: [1x8, 1x16, 1x32, 2x16, 4x16, 6x8, 6x16]}
      - {isa: neondot, core: in_order, schedule: split_loads, tiles: [1x8, 1x16, 2x16, 3x16, 4x16, 5x8, 5x16]}
      - {isa: neondot, tiles: [1x8, 1x16, 2x16, 3x16, 4x8, 4x16]}
      - {isa: neon, tiles: [1x16, 2x16, 4x8, 4x16]}
      - {isa: [neonv7, wasmsimd], tiles: [1x8, 4x8]}
      - {isa: scalar, tiles: [1x4, 2x4]}

  # The same with a requantized 8-bit output, for convolution.
  gemm_q8:
    kernels:
      - {isa: sme2, form: wide, schedule: outer, tiles: 16x64,
         when: {min_rows: 4, min_columns: 16, min_multiplies: 131072}}
      - {isa: sme2, form: wide, tiles: 4x16}
      - {isa: avx512vnni, tiles: [1x64, 4x64, 6x32, 6x64, 8x16]}
      - {isa: avxvnni, tiles: [1x64, 4x16, 6x16]}
      - {isa: avx512, form: [panel_pairs, panels], tiles: [1x32, 6x32]}
      - {isa: avx2, form: panel_pairs, tiles: [1x16, 3x16, 4x16, 5x16]}
      - {isa: avx2, form: lane_pairs, tiles: [2x16, 4x16, 5x16]}
      - {isa: avx2, tiles: [1x32, 4x16, 5x8, 5x16]}
      - {isa: sse41, tiles: [1x8, 3x8]}
      - {isa: neoni8mm, tiles: [2x16, 4x8, 4x16]}
      - {isa: neondot, core: in_order, schedule: split_loads, tiles: [1x16, 4x16, 5x8, 5x16]}
      - {isa: neondot, tiles: [1x16, 4x16, 5x8, 5x16]}
      - {isa: neon, tiles: [1x16, 4x8, 4x16]}
      - {isa: [neonv7, wasmsimd], tiles: [1x8, 4x8]}
      - {isa: scalar, tiles: 2x4}

  # Weights of 4 or 8 bits with a scale for each block of k, times rows of int8 or of f32. Many rows
  # of f32 go to gemm_f32, once a block of the weights has been expanded for them.
  gemm_blocks:
    kernels:
      - {isa: avx512vnni, form: w4a8, tiles: [1x32, 2x32, 3x32, 4x32, 5x32, 6x32]}
      - {isa: avx512vnni, form: w8a8, tiles: [1x32, 4x32, 6x32]}
      - {isa: avx512, form: w4a8, tiles: [1x32, 4x32]}
      - {isa: avx512, form: [w4a32, w8a32], tiles: [1x32, 2x32, 4x32]}
      - {isa: avxvnni, form: w4a8, tiles: [1x16, 2x16, 4x16, 5x16]}
      - {isa: avx2, form: w4a8, tiles: [1x16, 2x16, 3x16]}
      - {isa: avxvnni, form: w8a8, tiles: [1x16, 4x16]}
      - {isa: avx2, form: w8a8, tiles: [1x16, 2x16, 4x16]}
      - {isa: avx2, form: [w4a32, w8a32], tiles: [1x32, 2x16, 4x16]}
      - {isa: sme2, form: w4a8, schedule: outer, tiles: 32x16,
         when: {min_rows: 8, min_columns: 16, min_multiplies: 131072}}
      - {isa: sme2, form: w4a8, tiles: [1x16, 2x16]}
      - {isa: neoni8mm, form: w4a8, tiles: [1x16, 2x16, 4x8, 8x4]}
      - {isa: neoni8mm, form: w8a8, tiles: [1x16, 4x8]}
      - {isa: neondot, form: w4a8, core: in_order, schedule: split_loads, tiles: [1x16, 4x8, 8x4]}
      - {isa: neondot, form: w4a8, tiles: [1x16, 2x16, 4x8, 8x4]}
      - {isa: neondot, form: w8a8, core: in_order, schedule: split_loads, tiles: [1x16, 4x8]}
      - {isa: neondot, form: w8a8, tiles: [1x16, 4x8]}
      - {isa: neon, form: [w4a8, w8a8, w4a32, w8a32], tiles: [1x16, 4x8]}
      - {isa: sse41, form: [w4a8, w8a8], tiles: [1x8, 3x8]}
      - {isa: [neonv7, wasmsimd], form: [w4a8, w8a8], tiles: [1x16, 4x8]}
      - {isa: [sse41, neonv7, wasmsimd], form: [w4a32, w8a32], tiles: [1x16, 2x8]}
      - {isa: scalar, form: [w4a8, w8a8, w4a32, w8a32], tiles: 1x2}

  # int16 times int16, to int32 sums, for winograd_i8.
  gemm_i16:
    kernels:
      - {isa: avx512vnni, tiles: [4x64, 5x64, 6x32, 6x64, 8x16]}
      - {isa: avxvnni, tiles: [4x16, 5x16, 6x16]}
      - {isa: avx512, tiles: [4x64, 5x64, 5x32]}
      - {isa: avx2, tiles: [4x16, 5x16]}
      - {isa: neon, tiles: [4x16, 5x16]}
      - {isa: sse41, tiles: 3x8}
      - {isa: [neonv7, wasmsimd], tiles: 4x8}
      - {isa: scalar, tiles: 2x4}

  # Depthwise convolution with a square filter. A tile is the rows x columns of outputs that share
  # each interleaved word of input. A layer that no row serves goes on to direct_i8.
  depthwise_i8:
    kernels:
      # With AVX-512, direct_i8 is as fast at 3x3 unless the channels leave its tiles partly idle.
      - {isa: avx512vnni, tiles: 2x3, when: {stride: 1, window: 3, min_idle_percent: 1}}
      - {isa: avx512vnni, tiles: 2x3, when: {stride: 1, min_window: 4}}
      - {isa: avx512vnni, pair_width: 1, tiles: 1x2, when: {stride: 2, window: 3, min_idle_percent: 18}}
      - {isa: neondot, tiles: 2x3, when: {stride: 1, min_window: 3}}
      - {isa: neondot, pair_width: 1, tiles: 1x2, when: {stride: 2, window: 3}}
      - {isa: [avx512vnni, neondot], pair_width: 2, tiles: 1x3, when: {stride: 2, min_window: 4}}

  # Depthwise and grouped convolution. A tile is pixels x output channels. A layer that no row
  # serves becomes a matrix product.
  direct_i8:
    kernels:
      - {isa: avx512vnni, feed: in_place, group: [1, 4, 8], tiles: 4x64}
      - {isa: avx512vnni, feed: in_place, group: 16, tiles: 4x64, when: {channel_multiple: 64}}
      - {isa: avx512vnni, feed: in_place, group: 16, tiles: 4x64, when: {min_channels: 512}}
      # These also take dense layers with several taps, or whose outputs fit one vector.
      - {isa: avx512vnni, feed: one_group, tiles: 7x16, when: {min_group_inputs: 6, max_group_outputs: 16}}
      - {isa: avx512vnni, feed: one_group, tiles: 7x16, when: {min_stride: 2, max_group_outputs: 16}}
      - {isa: avx512vnni, feed: one_group, tiles: 7x48, when: {min_group_outputs: 33, max_group_outputs: 48}}
      - {isa: avx512vnni, feed: one_group, tiles: 7x32, when: {min_group_outputs: 17, max_group_outputs: 64}}
      - {isa: avxvnni, feed: in_place, tiles: 1x32}
      - {isa: avxvnni, feed: in_place, group: 4, tiles: 2x32}
      - {isa: avxvnni, feed: one_group, tiles: 6x16, when: {min_group_inputs: 6, max_group_outputs: 48}}
      - {isa: avx512, feed: in_place, group: [1, 2], tiles: 2x64}
      - {isa: avx2, feed: in_place, group: [1, 2], tiles: 3x32}
      # Tiles of 32 channels take only layers that fill more than half of them.
      - {isa: avx512vnni, tiles: [1x32, 4x32, 7x32], when: {min_channels: 17}}
      - {isa: avxvnni, tiles: [1x16, 4x16, 7x16]}
      - {isa: avx512, feed: in_place, group: 4, tiles: 2x64}
      - {isa: avx2, feed: in_place, group: 4, tiles: 1x32}
      - {isa: avx512, feed: [broadcast, lanes], tiles: [1x32, 4x32, 7x32], when: {min_channels: 17}}
      - {isa: avx2, feed: in_place, group: 8, tiles: 1x32}
      # With more outputs in a group, a matrix product is faster.
      - {isa: avx2, feed: lane_pairs, tiles: 7x8, when: {max_group_outputs: 8}}
      - {isa: avx2, feed: lane_pairs, tiles: 2x24, when: {min_group_outputs: 17, max_group_outputs: 24}}
      - {isa: avx2, feed: lane_pairs, tiles: 4x16, when: {max_group_outputs: 32}}
      - {isa: avx2, feed: lane_pairs, tiles: 2x24, when: {max_group_outputs: 48}}
      - {isa: avx2, feed: broadcast, tiles: [1x16, 4x16, 7x16]}
      - {isa: avx2, tiles: [1x16, 3x16, 4x16, 7x16]}
      - {isa: sse41, tiles: [4x8, 7x8]}
      - {isa: neondot, feed: in_place, tiles: 3x16}
      - {isa: neondot, feed: in_place, group: 4, tiles: 4x16}
      - {isa: neondot, feed: [broadcast, lanes], tiles: 4x16}
      - {isa: neon, tiles: [1x8, 4x8, 7x8]}
      - {isa: [neonv7, wasmsimd], tiles: 4x8}
      - {isa: scalar, tiles: 2x4}

  # A row with `taps` slides a square filter along the image. A row that broadcasts takes only
  # groups that leave few of its channels idle.
  direct_f32:
    kernels:
      - {isa: avx512, taps: 3, stride: [1, 2], tiles: [7x16, {size: 7x16, rows: 2}]}
      - {isa: avx512, taps: 5, stride: [1, 2], tiles: 7x16}
      - {isa: avx512, taps: 7, tiles: 7x16}
      - {isa: avx512, feed: broadcast, tiles: [4x32, 7x32], when: {min_group_outputs: 17}}
      - {isa: avx512, feed: broadcast, tiles: [5x16, 8x16], when: {min_group_outputs: 9}}
      - {isa: avx2, taps: 3, rows: 2, tiles: 2x16, when: {channel_multiple: 256}}
      - {isa: avx2, taps: 3, tiles: [7x8, {size: 4x8, rows: 2}]}
      - {isa: avx2, taps: 3, stride: 2, tiles: [2x16, 4x16]}
      - {isa: avx2, taps: 3, stride: 2, tiles: 4x8}
      - {isa: avx2, taps: 5, tiles: 4x16, when: {channel_multiple: 256}}
      - {isa: avx2, taps: 5, stride: 2, tiles: 4x16, when: {channel_multiple: 128}}
      - {isa: avx2, taps: 5, stride: [1, 2], tiles: 7x8}
      - {isa: avx2, taps: 7, tiles: 7x8}
      - {isa: sse41, taps: 3, stride: 2, tiles: 4x4}
      - {isa: avx512, tiles: [4x16, 7x16]}
      - {isa: avx512, group: 2, tiles: 7x16, when: {min_channels: 16}}
      - {isa: avx512, group: 4, tiles: 4x16, when: {min_channels: 16}}
      - {isa: avx2, tiles: [4x16, 6x16]}
      - {isa: avx2, group: 2, tiles: 5x8}
      - {isa: avx2, group: 4, tiles: 2x8}
      - {isa: avx2, feed: lanes, tiles: 7x8, when: {min_groups: 2, max_group_outputs: 4}}
      - {isa: avx2, feed: broadcast, tiles: 4x24, when: {min_group_outputs: 17, max_group_outputs: 24}}
      - {isa: avx2, feed: broadcast, tiles: [4x16, 5x16, 6x16], when: {min_group_outputs: 9}}
      - {isa: avx2, feed: broadcast, tiles: 8x8}
      - {isa: neon, taps: 7, tiles: 7x8}
      - {isa: neon, taps: [5, 3], tiles: [{size: 4x8, core: out_of_order}, 7x8]}
      - {isa: neon, taps: [5, 3], stride: 2, tiles: 7x8}
      - {isa: neon, tiles: [4x8, 7x8]}
      - {isa: neon, group: 2, tiles: 4x8}
      - {isa: neon, group: 4, tiles: 4x4}
      - {isa: [sse41, neonv7, wasmsimd], taps: 3, tiles: 4x8}
      - {isa: [sse41, neonv7, wasmsimd], tiles: 4x8}
      - {isa: [sse41, neon, neonv7, wasmsimd], feed: lanes, tiles: 6x4, when: {min_groups: 2, max_group_outputs: 4}}
      - {isa: neon, core: in_order, schedule: split_loads, feed: broadcast, tiles: [4x16, 5x16], when: {min_group_outputs: 9}}
      - {isa: neon, feed: broadcast, tiles: [4x16, 5x16], when: {min_group_outputs: 9}}
      - {isa: neon, feed: broadcast, tiles: 7x8}
      - {isa: [sse41, neonv7, wasmsimd], feed: broadcast, tiles: 4x8}
      - {isa: scalar, tiles: 4x2}
      - {isa: scalar, feed: broadcast, tiles: 2x4}

  # The same kernels for an input in f16. A layer that no row serves is widened for direct_f32.
  direct_f16:
    kernels:
      - {isa: avx512, taps: 3, stride: [1, 2], tiles: [7x16, {size: 7x16, rows: 2}]}
      - {isa: avx512, taps: 5, stride: [1, 2], tiles: 7x16}
      - {isa: avx512, taps: 7, tiles: 7x16}
      - {isa: avx2, taps: 3, tiles: [7x8, {size: 4x8, rows: 2}]}
      - {isa: avx2, taps: 3, stride: 2, tiles: 4x16}
      - {isa: avx2, taps: 5, stride: [1, 2], tiles: 7x8}
      - {isa: avx2, taps: 7, tiles: 7x8}
      - {isa: avx512, tiles: 7x16}
      - {isa: avx512, group: 2, tiles: 7x16, when: {min_channels: 16}}
      - {isa: avx512, group: 4, tiles: 4x16, when: {min_channels: 16}}
      - {isa: avx2, tiles: 6x16}
      - {isa: avx2, group: 2, tiles: 5x8}
      - {isa: avx2, group: 4, tiles: 2x8}
      - {isa: neonfp16, accumulate: f16, taps: [5, 3], stride: [1, 2], tiles: 7x16}
      - {isa: neonfp16, accumulate: f16, taps: 7, tiles: 7x8}
      - {isa: neonfp16, accumulate: f16, tiles: 7x16}
      - {isa: neonfp16, accumulate: f16, group: 2, tiles: 4x16}
      - {isa: neonfp16, accumulate: f16, group: 4, tiles: 4x8}
      - {isa: neonfp16, accumulate: f16, core: in_order, schedule: split_loads, feed: broadcast, tiles: 5x32,
         when: {min_group_outputs: 9}}
      - {isa: neonfp16, accumulate: f16, feed: broadcast, tiles: 5x32, when: {min_group_outputs: 9}}
      - {isa: neonfp16, accumulate: f16, feed: broadcast, tiles: 7x8, when: {min_group_outputs: 5}}
      - {isa: neonfhm, tiles: 7x8}
      - {isa: neon, taps: 3, tiles: 7x8}
      - {isa: neon, tiles: 7x8}
      - {isa: neonv7fp16, accumulate: f16, tiles: 4x16}
      - {isa: neonv7, tiles: 4x8}

  # Winograd's transforms, for filters of `taps` along each axis that a tile of rows x columns spans.
  # A layer takes the first row whose estimated cost is below that of direct sums. A second,
  # smaller tile serves small images of layers that transform their weights in each run.
  winograd_f32:
    kernels:
      - {isa: avx512, taps: 3, tiles: [2x2, 4x4]}
      - {isa: [avx2, sse41, neon, neonv7, wasmsimd, scalar], taps: 3, tiles: 4x4, when: {min_group_inputs: 8}}
      - {isa: [avx512, avx2, neon, neonv7, wasmsimd], taps: 2, tiles: 3x3, when: {min_group_inputs: 8}}
      - {isa: [avx512, avx2, neon, neonv7, wasmsimd], taps: 2, tiles: 1x7, when: {min_group_inputs: 8}}
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd], taps: 3, tiles: 1x6, when: {min_group_inputs: 8}}
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd], taps: 5, tiles: 1x4, when: {min_group_inputs: 8}}
      - {isa: [avx512, avx2, neon, neonv7, wasmsimd], taps: 7, tiles: 1x4, when: {min_group_inputs: 8}}

  # The products are of int16, so a CPU with a faster multiply of int8 gains less or nothing.
  winograd_i8:
    kernels:
      - {isa: [avx512, avx2], taps: 3, tiles: 4x4, when: {max_byte_advantage: 2}}
      - {isa: [sse41, neon, neonv7, wasmsimd, scalar], taps: 3, tiles: 4x4, when: {max_byte_advantage: 1, min_group_inputs: 8}}
      - {isa: [avx2, neon, neonv7, wasmsimd], taps: 3, tiles: 1x6, when: {max_byte_advantage: 1, min_group_inputs: 16}}
      - {isa: [avx2, neon, neonv7, wasmsimd], taps: 5, tiles: 1x4, when: {max_byte_advantage: 1, min_group_inputs: 16}}
      - {isa: [avx2, neon, neonv7, wasmsimd], taps: 7, tiles: 1x2, when: {max_byte_advantage: 1, min_group_inputs: 16}}

  # Depthwise convolution of channel-major images. A tile is rows x columns of one channel.
  planar_depthwise_f32:
    kernels:
      - {isa: avx512, kernel: 3, stride: [1, 2], input: in_place, tiles: 4x16}
      - {isa: avx512, kernel: 5, stride: 1, tiles: 7x16}
      - {isa: avx512, kernel: 5, stride: 2, input: in_place, tiles: 4x16}
      - {isa: avx2, kernel: [3, 5], stride: [1, 2], tiles: [4x8, 7x8]}
      - {isa: sse41, kernel: 3, stride: [1, 2], tiles: 7x4}
      - {isa: sse41, kernel: 5, stride: [1, 2], tiles: 5x4}
      - {isa: neon, kernel: 3, stride: [1, 2], input: in_place, tiles: [4x4, 5x4, 7x4]}
      - {isa: neon, kernel: 5, stride: [1, 2], input: in_place, tiles: [4x4, 7x4]}
      - {isa: [neonv7, wasmsimd], kernel: [3, 5], stride: [1, 2], tiles: 7x4}
      - {isa: scalar, kernel: [3, 5], stride: [1, 2], tiles: 2x1}

  planar_depthwise_f16:
    kernels:
      - {isa: avx512, kernel: 3, stride: [1, 2], input: in_place, tiles: 4x16}
      - {isa: avx2, kernel: [3, 5], stride: [1, 2], tiles: 7x8}
      - {isa: sse41, kernel: [3, 5], stride: [1, 2], tiles: 2x4}
      - {isa: neonfp16, kernel: 3, stride: [1, 2], accumulate: f16, input: in_place, tiles: [4x8, 5x8, 7x8]}
      - {isa: neonfp16, kernel: 5, stride: [1, 2], accumulate: f16, input: in_place, tiles: [4x8, 7x8]}
      - {isa: neon, kernel: 3, stride: [1, 2], tiles: [4x8, 7x8]}
      - {isa: neon, kernel: 5, stride: [1, 2], tiles: 4x8}
      - {isa: neonv7, kernel: [3, 5], stride: [1, 2], tiles: 7x4}
      - {isa: wasmsimd, kernel: [3, 5], stride: [1, 2], tiles: 4x4}
      - {isa: scalar, kernel: [3, 5], stride: [1, 2], tiles: 1x1}

  # Every tile is 2 rows x 8 columns. A layer that no row serves is transposed around a channels-last one.
  planar_depthwise_i8:
    kernels:
      - {isa: [avx512vnni, avxvnni, avx2, neondot, neon, neonv7, wasmsimd], kernel: [3, 5], stride: [1, 2]}

  # A network's first convolution, with a channel-major output. A tile is channels x columns.
  first_layer_f32:
    kernels:
      - {isa: avx512, tiles: [8x16, 8x32]}
      - {isa: avx2, tiles: 4x16}
      - {isa: neon, tiles: 8x8}
      - {isa: [sse41, neonv7, wasmsimd], tiles: 4x8}
      - {isa: scalar, tiles: 4x1}

  first_layer_f16:
    kernels:
      - {isa: neonfp16, accumulate: f16, tiles: 8x16}
      - {isa: [avx2, neon], tiles: 4x16}
      - {isa: sse41, tiles: 4x4}
      - {isa: [neonv7, wasmsimd], tiles: 4x8}
      - {isa: scalar, tiles: 2x1}

  # The global average of channel-major images.
  plane_average:
    kernels:
      - {isa: [avx2, sse41, neondot, neon, neonv7, wasmsimd, scalar]}

  # Maxima and averages of channels-last floats.
  pooling:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  # The same for int8 and uint8. Their widest registers are those of AVX2.
  byte_pooling:
    kernels:
      - {isa: [avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  # The steps of attention between and around its two products. They have no tiles.
  attention_softmax:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  # Those products for a few queries, which read keys and values in place. A tile is queries x keys.
  # With more queries, attention packs its keys for gemm_f32.
  attention_in_place:
    kernels:
      - {isa: [avx512, neon], tiles: [1x4, 2x4, 3x4, 4x4]}
      - {isa: avx2, tiles: [1x4, 2x4, 3x4, 4x2]}
      - {isa: [sse41, neonv7, wasmsimd], tiles: [1x4, 2x4]}
      - {isa: scalar, tiles: 1x4}

  # The functions that pack and convert operands. They have no tiles.
  transpose:
    kernels:
      - {isa: [avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  convert:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  # The operators of docs/layers.md that work value by value, and those that reduce rows.
  maps:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  rows:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}

  # Sums, products and maxima of f16, which are as exact in f16 arithmetic as in f32.
  exact_f16:
    kernels:
      - {isa: [avx512, avx2, sse41, neonfp16, neon, neonv7fp16, neonv7, wasmsimd, scalar]}

  # An ISA's set has a function for each file in templates/activation. ReLU is just a clamp.
  activation:
    kernels:
      - {isa: [avx512, avx2, sse41, neon, neonv7, wasmsimd, scalar]}
