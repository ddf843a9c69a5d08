// Each function gives the cases in the comments above it, with --tokens 24.

// CASE 24x8x16_NT_f16_f32_f16_batch1_sharedB_dynBM_constB_bias_relu
// NOTE dropped a rounding to f16 before the epilogue
// NOTE assumed 24 for the inputs' dynamic sizes
func.func @linear(%x: !torch.vtensor<[?,?,16],f16>, %bias: !torch.vtensor<[8],f16>) -> !torch.vtensor<[?,?,8],f16> {
  %w = torch.vtensor.literal(dense_resource<__elided__> : tensor<8x16xf16>) : !torch.vtensor<[8,16],f16>
  %y = torch.aten.linear %x, %w, %bias
      : !torch.vtensor<[?,?,16],f16>, !torch.vtensor<[8,16],f16>, !torch.vtensor<[8],f16> -> !torch.vtensor<[?,?,8],f16>
  %z = torch.aten.relu %y : !torch.vtensor<[?,?,8],f16> -> !torch.vtensor<[?,?,8],f16>
  return %z : !torch.vtensor<[?,?,8],f16>
}

// The batch of 12 is worked out from the inputs.
// CASE 24x24x8_NN_f32_f32_f32_batch12_dynBMN
func.func @heads(%q: !torch.vtensor<[?,12,?,8],f32>, %k: !torch.vtensor<[?,12,8,?],f32>) -> !torch.vtensor<[?,12,?,?],f32> {
  %s = torch.aten.matmul %q, %k
      : !torch.vtensor<[?,12,?,8],f32>, !torch.vtensor<[?,12,8,?],f32> -> !torch.vtensor<[?,12,?,?],f32>
  return %s : !torch.vtensor<[?,12,?,?],f32>
}

// CASE 5x7x16_NT_f16_f32_f32_batch6
// CASE 5x16x7_NN_f16_f32_f16_batch6
// NOTE dropped the fusion of attention
func.func @attention(%q: !torch.vtensor<[2,3,5,16],f16>, %k: !torch.vtensor<[2,3,7,16],f16>,
    %v: !torch.vtensor<[2,3,7,16],f16>) -> !torch.vtensor<[2,3,5,16],f16> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %r = torch.aten.scaled_dot_product_attention %q, %k, %v, %none, %zero, %false, %none, %false
      : !torch.vtensor<[2,3,5,16],f16>, !torch.vtensor<[2,3,7,16],f16>, !torch.vtensor<[2,3,7,16],f16>, !torch.none,
        !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,3,5,16],f16>
  return %r : !torch.vtensor<[2,3,5,16],f16>
}

// Each of the batch picks its expert.
// CASE 2x8x16_NN_f32_f32_f32_batch3_gatherB5
func.func @experts(%x: !torch.vtensor<[3,2,16],f32>, %table: !torch.vtensor<[5,16,8],f32>,
    %picks: !torch.vtensor<[3],si64>) -> !torch.vtensor<[3,2,8],f32> {
  %first = torch.constant.int 0
  %w = torch.aten.index_select %table, %first, %picks
      : !torch.vtensor<[5,16,8],f32>, !torch.int, !torch.vtensor<[3],si64> -> !torch.vtensor<[3,16,8],f32>
  %r = torch.aten.bmm %x, %w : !torch.vtensor<[3,2,16],f32>, !torch.vtensor<[3,16,8],f32> -> !torch.vtensor<[3,2,8],f32>
  return %r : !torch.vtensor<[3,2,8],f32>
}

// CASE 32x8x16_NN_f32_f32_f32_dynM_assume16
func.func @symbolic(%x: !torch.vtensor<[?,16],f32>, %w: !torch.vtensor<[16,8],f32>) -> !torch.vtensor<[?,8],f32> {
  %s = torch.symbolic_int "s0" {min_val = 1, max_val = 64} : !torch.int
  torch.bind_symbolic_shape %x, [%s], affine_map<()[s0] -> (s0 * 16, 16)> : !torch.vtensor<[?,16],f32>
  %r = torch.aten.mm %x, %w : !torch.vtensor<[?,16],f32>, !torch.vtensor<[16,8],f32> -> !torch.vtensor<[?,8],f32>
  return %r : !torch.vtensor<[?,8],f32>
}
