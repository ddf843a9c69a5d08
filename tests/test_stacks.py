"""The stack of a real crash gets its names from the compiler's own symbol table."""

import shutil

import pytest

from runner.compiler.stacks import plain_name, top_functions

CRASHES = "4x5x0_NN_f32_f32_f32"


@pytest.mark.parametrize("symbolizer", ["absent", "lying"])
def test_the_names_do_not_depend_on_what_is_on_path(check, tmp_path, symbolizer):
    folder = tmp_path / "bin"
    folder.mkdir()
    if symbolizer == "lying":
        (folder / "llvm-symbolizer").write_text("#!/bin/sh\nwhile read line; do printf 'other\\n??:0:0\\n\\n'; done\n")
        (folder / "llvm-symbolizer").chmod(0o755)
    ran = check(CRASHES, env={"PATH": str(folder)})
    (result,) = ran.results
    assert result["failures"][0]["symptom"]["frames"][0] == "mlir::iree_compiler::IREE::Flow::summarizeDispatchRegion"
    assert (ran.status, result["excuses"][0]["name"], result["excuses"][0]["caveat"]) == (0, "static-empty-k", "")


def test_a_crash_without_names_is_matched_by_its_signal_and_says_so(check, wrapped_compiler):
    ran = check(CRASHES, "--iree", wrapped_compiler("kill -FPE $$"))
    assert ran.status == 0 and "matched by its signal and scope alone" in ran.out
    assert check(CRASHES, "--iree", wrapped_compiler("kill -SEGV $$")).status == 1


@pytest.mark.parametrize("file", [shutil.which("sh"), __file__, "/absent"])
def test_a_file_that_is_stripped_or_no_library_gives_no_names(file):
    markup = "module:0:" + file + ":elf:00", "mmap:0x1000:0x9000:load:0:rx:0x1000", "bt:0:0x5000"
    assert top_functions("\n".join("{{{" + each + "}}}" for each in markup)) == ()


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("a::(anonymous namespace)::Pass::run() const", "a::Pass::run"),
        ("llvm::FailureOr<int> a::tile<b::C<2>, bool>(b::Op*, int) [clone .cold]", "a::tile"),
        ("void llvm::function_ref<void (a::Op*)>::callback_fn<a::f[abi:cxx11](a::R&)::$_0>(long, a::Op*)", "a::f"),
        ("a::f(int)::{lambda(int)#1}::operator()(int) const", "a::f"),
        ("main", "main"),
    ],
)
def test_a_name_is_the_same_from_any_cpp_compiler(signature, name):
    assert plain_name(signature) == name
