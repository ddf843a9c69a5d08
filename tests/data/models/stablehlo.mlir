// Each function gives the cases in the comments above it, with --tokens 24.

// CASE 5x7x16_NT_f16_f32_f32_batch6_alpham1
func.func @heads(%q: tensor<2x3x5x16xf16>, %k: tensor<2x3x7x16xf16>) -> tensor<2x3x5x7xf32> {
  %s = stablehlo.dot_general %q, %k, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [3]
      : (tensor<2x3x5x16xf16>, tensor<2x3x7x16xf16>) -> tensor<2x3x5x7xf32>
  %n = stablehlo.negate %s : tensor<2x3x5x7xf32>
  return %n : tensor<2x3x5x7xf32>
}

// The bias is broadcast to sizes that are known only at run time.
// CASE 24x24x16_NN_f32_f32_f32_dynMN_bias
// NOTE assumed 24 for the inputs' dynamic sizes
func.func @dynamic(%a: tensor<?x16xf32>, %b: tensor<16x?xf32>, %bias: tensor<?xf32>) -> tensor<?x?xf32> {
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<?x16xf32>, tensor<16x?xf32>) -> tensor<?x?xf32>
  %shape = shape.shape_of %r : tensor<?x?xf32> -> tensor<2xindex>
  %wide = stablehlo.dynamic_broadcast_in_dim %bias, %shape, dims = [1] : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %s = stablehlo.add %r, %wide : tensor<?x?xf32>
  return %s : tensor<?x?xf32>
}
