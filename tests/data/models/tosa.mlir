// Each function gives the cases in the comments above it, with --tokens 24.

// CASE 24x8x16_NN_f32_f32_f32_batch2_dynM_beta1_bias_relu
// NOTE assumed 24 for the inputs' dynamic sizes
func.func @dynamic(%a: tensor<2x?x16xf32>, %b: tensor<2x16x8xf32>, %bias: tensor<1x1x8xf32>, %c: tensor<2x?x8xf32>)
    -> tensor<2x?x8xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %r = "tosa.matmul"(%a, %b, %z, %z)
      : (tensor<2x?x16xf32>, tensor<2x16x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x?x8xf32>
  %s = "tosa.add"(%r, %bias) : (tensor<2x?x8xf32>, tensor<1x1x8xf32>) -> tensor<2x?x8xf32>
  %t = "tosa.add"(%s, %c) : (tensor<2x?x8xf32>, tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
  %u = "tosa.clamp"(%t) <{min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32}> : (tensor<2x?x8xf32>) -> tensor<2x?x8xf32>
  return %u : tensor<2x?x8xf32>
}

// CASE 4x8x16_NN_i8_i32_i32_batch2_zeroAtensor
func.func @quantized(%a: tensor<2x4x16xi8>, %b: tensor<2x16x8xi8>) -> tensor<2x4x8xi32> {
  %za = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zb = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r = "tosa.matmul"(%a, %b, %za, %zb) : (tensor<2x4x16xi8>, tensor<2x16x8xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x4x8xi32>
  return %r : tensor<2x4x8xi32>
}
