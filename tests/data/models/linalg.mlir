// Each function gives the cases in the comments above it, with --tokens 24.
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#nm = affine_map<(m, n, k) -> (n, m)>

util.global private @parameter = #stream.parameter.named<"model"::"w"> : tensor<8x16xf32>
util.global private mutable @state : tensor<16x8xf32>

// CASE 2x8x16_NT_f32_f32_f32_constB_accumulate
func.func @transposed_parameter(%a: tensor<2x16xf32>, %c: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %w = util.global.load @parameter : tensor<8x16xf32>
  %e = tensor.empty() : tensor<16x8xf32>
  %b = linalg.transpose ins(%w : tensor<8x16xf32>) outs(%e : tensor<16x8xf32>) permutation = [1, 0]
  %r = linalg.matmul ins(%a, %b : tensor<2x16xf32>, tensor<16x8xf32>) outs(%c : tensor<2x8xf32>) -> tensor<2x8xf32>
  return %r : tensor<2x8xf32>
}

// CASE 3x8x16_NN_f32_f32_f32_bias
func.func @mutable_global_and_bias_as_outs(%a: tensor<3x16xf32>, %bias: tensor<8xf32>) -> tensor<3x8xf32> {
  %b = util.global.load @state : tensor<16x8xf32>
  %e = tensor.empty() : tensor<3x8xf32>
  %c = linalg.broadcast ins(%bias : tensor<8xf32>) outs(%e : tensor<3x8xf32>) dimensions = [0]
  %r = linalg.matmul ins(%a, %b : tensor<3x16xf32>, tensor<16x8xf32>) outs(%c : tensor<3x8xf32>) -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// CASE 4x8x16_NN_ui8xi8_i32_i32_constB_accumulate
func.func @extended_apart(%a: tensor<4x16xi8>, %c: tensor<4x8xi32>) -> tensor<4x8xi32> {
  %b = arith.constant dense_resource<__elided__> : tensor<16x8xi8>
  %x = arith.extui %a : tensor<4x16xi8> to tensor<4x16xi32>
  %y = arith.extsi %b : tensor<16x8xi8> to tensor<16x8xi32>
  %r = linalg.matmul ins(%x, %y : tensor<4x16xi32>, tensor<16x8xi32>) outs(%c : tensor<4x8xi32>) -> tensor<4x8xi32>
  return %r : tensor<4x8xi32>
}

// CASE 5x8x16_NN_ui8_i32_i32_accumulate
func.func @unsigned_cast(%a: tensor<5x16xi8>, %b: tensor<16x8xi8>, %c: tensor<5x8xi32>) -> tensor<5x8xi32> {
  %r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<5x16xi8>, tensor<16x8xi8>) outs(%c : tensor<5x8xi32>) -> tensor<5x8xi32>
  return %r : tensor<5x8xi32>
}

// CASE 6x8x16_NT_f32_f32_f32_accumulate_resultT
func.func @contract(%a: tensor<6x16xf32>, %b: tensor<8x16xf32>, %c: tensor<8x6xf32>) -> tensor<8x6xf32> {
  %r = linalg.contract indexing_maps = [#mk, #nk, #nm]
      ins(%a, %b : tensor<6x16xf32>, tensor<8x16xf32>) outs(%c : tensor<8x6xf32>) -> tensor<8x6xf32>
  return %r : tensor<8x6xf32>
}

// CASE 1x1x7_NN_f32_f32_f32_vectorB_accumulate
// NOTE assumed M = 1 for a product of two vectors
func.func @dot(%a: tensor<7xf32>, %b: tensor<7xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%a, %b : tensor<7xf32>, tensor<7xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}

// CASE 8x4x48_NN_f32_f32_f32_accumulate
// NOTE dropped the layout of A, whose batch or other axes are interleaved
func.func @batch_reduce(%a: tensor<3x8x16xf32>, %b: tensor<3x16x4xf32>, %c: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %r = linalg.batch_reduce_matmul ins(%a, %b : tensor<3x8x16xf32>, tensor<3x16x4xf32>)
      outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %r : tensor<8x4xf32>
}

// CASE 16x12x10_NT_f32_f32_f32_accumulate
// NOTE dropped the layout of B
// NOTE dropped the layout of the result
func.func @mmt4d(%a: tensor<2x5x8x2xf32>, %b: tensor<3x5x4x2xf32>, %c: tensor<2x3x8x4xf32>) -> tensor<2x3x8x4xf32> {
  %r = linalg.mmt4d ins(%a, %b : tensor<2x5x8x2xf32>, tensor<3x5x4x2xf32>)
      outs(%c : tensor<2x3x8x4xf32>) -> tensor<2x3x8x4xf32>
  return %r : tensor<2x3x8x4xf32>
}

// Weights of four bits in groups of 32, as language models have them.
// CASE 24x8x64_NT_f16xui4_f32_f32_dynM_zeroBrow_scaleB32_accumulate
// NOTE assumed 24 for the inputs' dynamic sizes
// NOTE assumed a zero point for each row of B, where the model's vary along K
func.func @grouped(%a: tensor<?x64xf16>, %q: tensor<8x2x32xi4>, %s: tensor<8x2xf16>, %z: tensor<8x2xf16>,
    %c: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %e = tensor.empty() : tensor<8x2x32xf16>
  %w = linalg.generic {indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>, affine_map<(n, g, k) -> (n, g)>,
      affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%q, %s, %z : tensor<8x2x32xi4>, tensor<8x2xf16>, tensor<8x2xf16>) outs(%e : tensor<8x2x32xf16>) {
  ^bb0(%x: i4, %scale: f16, %zero: f16, %out: f16):
    %0 = arith.extui %x : i4 to i32
    %1 = arith.uitofp %0 : i32 to f16
    %2 = arith.subf %1, %zero : f16
    %3 = arith.mulf %scale, %2 : f16
    linalg.yield %3 : f16
  } -> tensor<8x2x32xf16>
  %b = tensor.collapse_shape %w [[0], [1, 2]] : tensor<8x2x32xf16> into tensor<8x64xf16>
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xf16>, tensor<8x64xf16>) outs(%c : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

// CASE 9x8x16_NN_f32xi8_f32_f32_accumulate
// NOTE dropped scales of B that vary along K
func.func @scaled_along_k(%a: tensor<9x16xf32>, %q: tensor<16x8xi8>, %s: tensor<16xf32>, %c: tensor<9x8xf32>)
    -> tensor<9x8xf32> {
  %e = tensor.empty() : tensor<16x8xf32>
  %scales = linalg.broadcast ins(%s : tensor<16xf32>) outs(%e : tensor<16x8xf32>) dimensions = [1]
  %w = arith.sitofp %q : tensor<16x8xi8> to tensor<16x8xf32>
  %b = arith.mulf %w, %scales : tensor<16x8xf32>
  %r = linalg.matmul ins(%a, %b : tensor<9x16xf32>, tensor<16x8xf32>) outs(%c : tensor<9x8xf32>) -> tensor<9x8xf32>
  return %r : tensor<9x8xf32>
}

// CASE 10x8x16_NN_f32_f32_f32_accumulate
// NOTE dropped the elementwise ops after a result that has several users: maximumf
func.func @several_users(%a: tensor<10x16xf32>, %b: tensor<16x8xf32>, %c: tensor<10x8xf32>)
    -> (tensor<10x8xf32>, tensor<10x8xf32>) {
  %r = linalg.matmul ins(%a, %b : tensor<10x16xf32>, tensor<16x8xf32>) outs(%c : tensor<10x8xf32>) -> tensor<10x8xf32>
  %zero = arith.constant dense<0.0> : tensor<10x8xf32>
  %relu = arith.maximumf %r, %zero : tensor<10x8xf32>
  return %r, %relu : tensor<10x8xf32>, tensor<10x8xf32>
}

func.func private @layer(%a: tensor<11x8xf32>, %b: tensor<8x8xf32>) -> tensor<11x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<11x8xf32>
  %r = linalg.matmul ins(%a, %b : tensor<11x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<11x8xf32>) -> tensor<11x8xf32>
  return %r : tensor<11x8xf32>
}

// The weights, the residual and the ReLU are all in the caller.
// CASE 11x8x8_NN_f32_f32_f32_constB_beta1_relu
func.func @call_in_a_loop(%a: tensor<11x8xf32>, %count: index) -> tensor<11x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = arith.constant dense_resource<weights> : tensor<8x8xf32>
  %zero = arith.constant dense<0.0> : tensor<11x8xf32>
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%x = %a) -> tensor<11x8xf32> {
    %r = func.call @layer(%x, %b) : (tensor<11x8xf32>, tensor<8x8xf32>) -> tensor<11x8xf32>
    %sum = arith.addf %x, %r : tensor<11x8xf32>
    %positive = arith.cmpf ugt, %sum, %zero : tensor<11x8xf32>
    %relu = arith.select %positive, %sum, %zero : tensor<11x8xi1>, tensor<11x8xf32>
    scf.yield %relu : tensor<11x8xf32>
  }
  return %last : tensor<11x8xf32>
}

// A config has no factor after its bias.
// CASE 12x8x16_NN_f32_f32_f32_bias
// NOTE dropped the elementwise ops after the GEMM: mulf
func.func @scaled_late(%a: tensor<12x16xf32>, %b: tensor<16x8xf32>, %bias: tensor<8xf32>) -> tensor<3x4x8xf32> {
  %zero = arith.constant dense<0.0> : tensor<12x8xf32>
  %r = linalg.matmul ins(%a, %b : tensor<12x16xf32>, tensor<16x8xf32>) outs(%zero : tensor<12x8xf32>) -> tensor<12x8xf32>
  %x = tensor.expand_shape %r [[0, 1], [2]] output_shape [3, 4, 8] : tensor<12x8xf32> into tensor<3x4x8xf32>
  %e = tensor.empty() : tensor<3x4x8xf32>
  %wide = linalg.broadcast ins(%bias : tensor<8xf32>) outs(%e : tensor<3x4x8xf32>) dimensions = [0, 1]
  %sum = arith.addf %x, %wide : tensor<3x4x8xf32>
  %two = arith.constant dense<2.0> : tensor<3x4x8xf32>
  %scaled = arith.mulf %sum, %two : tensor<3x4x8xf32>
  return %scaled : tensor<3x4x8xf32>
}

// A product and a sum that are ops of their own. The sum of squares is no GEMM.
// CASE 13x1x16_NN_f32_f32_f32_vectorB
func.func @unfused(%a: tensor<13x16xf32>, %v: tensor<16xf32>) -> (tensor<13xf32>, tensor<13xf32>) {
  %e = tensor.empty() : tensor<13x16xf32>
  %zero = arith.constant dense<0.0> : tensor<13xf32>
  %wide = linalg.broadcast ins(%v : tensor<16xf32>) outs(%e : tensor<13x16xf32>) dimensions = [0]
  %products = arith.mulf %a, %wide : tensor<13x16xf32>
  %squares = arith.mulf %a, %a : tensor<13x16xf32>
  %r = linalg.reduce {arith.addf} ins(%products : tensor<13x16xf32>) outs(%zero : tensor<13xf32>) dimensions = [1]
  %s = linalg.reduce {arith.addf} ins(%squares : tensor<13x16xf32>) outs(%zero : tensor<13xf32>) dimensions = [1]
  return %r, %s : tensor<13xf32>, tensor<13xf32>
}

// The transpose between the two is the layout of the second alone.
// CASE 14x8x16_NN_f32_f32_f32
// CASE 8x5x14_TN_f32_f32_f32_accumulate
func.func @chain(%a: tensor<14x16xf32>, %b: tensor<16x8xf32>, %d: tensor<14x5xf32>, %c: tensor<8x5xf32>)
    -> tensor<8x5xf32> {
  %zero = arith.constant dense<0.0> : tensor<14x8xf32>
  %r = linalg.matmul ins(%a, %b : tensor<14x16xf32>, tensor<16x8xf32>) outs(%zero : tensor<14x8xf32>) -> tensor<14x8xf32>
  %e = tensor.empty() : tensor<8x14xf32>
  %t = linalg.transpose ins(%r : tensor<14x8xf32>) outs(%e : tensor<8x14xf32>) permutation = [1, 0]
  %s = linalg.matmul ins(%t, %d : tensor<8x14xf32>, tensor<14x5xf32>) outs(%c : tensor<8x5xf32>) -> tensor<8x5xf32>
  return %s : tensor<8x5xf32>
}

// CASE 15x8192x4096_NN_f32_f32_f32_accumulate
// NOTE dropped that B is a constant
func.func @large_weights(%a: tensor<15x4096xf32>, %c: tensor<15x8192xf32>) -> tensor<15x8192xf32> {
  %b = arith.constant dense_resource<large> : tensor<4096x8192xf32>
  %r = linalg.matmul ins(%a, %b : tensor<15x4096xf32>, tensor<4096x8192xf32>)
      outs(%c : tensor<15x8192xf32>) -> tensor<15x8192xf32>
  return %r : tensor<15x8192xf32>
}

// CASE 17x8x6_TN_f32_f32_f32_accumulate
// NOTE dropped that A is a slice of a larger tensor
// NOTE dropped how B is transposed, broadcast or converted
// NOTE dropped any epilogue that follows
func.func @cut_and_mixed(%a: tensor<9x17xf32>, %b: tensor<12x4xf16>, %c: tensor<17x8xf32>) -> tensor<8x17xf32> {
  %e = tensor.empty() : tensor<17x9xf32>
  %t = linalg.transpose ins(%a : tensor<9x17xf32>) outs(%e : tensor<17x9xf32>) permutation = [1, 0]
  %x = tensor.extract_slice %t[0, 3] [17, 6] [1, 1] : tensor<17x9xf32> to tensor<17x6xf32>
  %wide = arith.extf %b : tensor<12x4xf16> to tensor<12x4xf32>
  %f = tensor.empty() : tensor<4x12xf32>
  %u = linalg.transpose ins(%wide : tensor<12x4xf32>) outs(%f : tensor<4x12xf32>) permutation = [1, 0]
  %flat = tensor.collapse_shape %u [[0, 1]] : tensor<4x12xf32> into tensor<48xf32>
  %y = tensor.expand_shape %flat [[0, 1]] output_shape [6, 8] : tensor<48xf32> into tensor<6x8xf32>
  %r = linalg.matmul ins(%x, %y : tensor<17x6xf32>, tensor<6x8xf32>) outs(%c : tensor<17x8xf32>) -> tensor<17x8xf32>
  %all = tensor.collapse_shape %r [[0, 1]] : tensor<17x8xf32> into tensor<136xf32>
  %s = tensor.expand_shape %all [[0, 1]] output_shape [8, 17] : tensor<136xf32> into tensor<8x17xf32>
  return %s : tensor<8x17xf32>
}

// NOTE skipped a convolution
func.func @convolution(%x: tensor<8x8xf32>, %w: tensor<3x3xf32>, %c: tensor<6x6xf32>) -> tensor<6x6xf32> {
  %r = linalg.conv_2d ins(%x, %w : tensor<8x8xf32>, tensor<3x3xf32>) outs(%c : tensor<6x6xf32>) -> tensor<6x6xf32>
  return %r : tensor<6x6xf32>
}

// NOTE skipped a contraction of complex<f32>
func.func @complex(%a: tensor<2x2xcomplex<f32>>, %b: tensor<2x2xcomplex<f32>>) -> tensor<2x2xcomplex<f32>> {
  %r = linalg.matmul ins(%a, %b : tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>)
      outs(%b : tensor<2x2xcomplex<f32>>) -> tensor<2x2xcomplex<f32>>
  return %r : tensor<2x2xcomplex<f32>>
}

// NOTE skipped a contraction of i1
func.func @booleans(%a: tensor<2x2xi1>, %b: tensor<2x2xi1>) -> tensor<2x2xi1> {
  %r = linalg.matmul ins(%a, %b : tensor<2x2xi1>, tensor<2x2xi1>) outs(%b : tensor<2x2xi1>) -> tensor<2x2xi1>
  return %r : tensor<2x2xi1>
}

// CASE 3x8x64_NT_f32xi8_f32_f32_scaleB32
func.func @dequantized_in_blocks(%a: tensor<3x64xf32>, %w: tensor<8x2x32xi8>, %s: tensor<8x2xf32>) -> tensor<3x8xf32> {
  %e = tensor.empty() : tensor<8x2x32xf32>
  %d = iree_linalg_ext.dequantize_affine <indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>,
      affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>], quant_min = -128, quant_max = 127>
      ins(%w, %s : tensor<8x2x32xi8>, tensor<8x2xf32>) outs(%e : tensor<8x2x32xf32>) -> tensor<8x2x32xf32>
  %b = tensor.collapse_shape %d [[0], [1, 2]] : tensor<8x2x32xf32> into tensor<8x64xf32>
  %z = arith.constant dense<0.0> : tensor<3x8xf32>
  %r = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (m, n)>] ins(%a, %b : tensor<3x64xf32>, tensor<8x64xf32>)
      outs(%z : tensor<3x8xf32>) -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// CASE 3x5x7_NN_f16_f32_f32
// NOTE dropped the truncf that makes A's f16 from f32
// NOTE dropped the flow.tensor.bitcast that makes B's f16 from i8
// NOTE dropped the linalg.softmax after the GEMM
func.func @ops_that_are_not_read(%x: tensor<3x7xf32>, %w: tensor<7x10xi8>) -> tensor<3x5xf32> {
  %a = arith.truncf %x : tensor<3x7xf32> to tensor<3x7xf16>
  %b = flow.tensor.bitcast %w : tensor<7x10xi8> -> tensor<7x5xf16>
  %z = arith.constant dense<0.0> : tensor<3x5xf32>
  %y = linalg.matmul ins(%a, %b : tensor<3x7xf16>, tensor<7x5xf16>) outs(%z : tensor<3x5xf32>) -> tensor<3x5xf32>
  %r = linalg.softmax dimension(1) ins(%y : tensor<3x5xf32>) outs(%z : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}
