"""A Numba pipeline for functions that only other compiled functions call.

Numba optimises each function together with all that it calls, and makes machine code of the whole.
So a function five calls deep goes through LLVM six times. With this pipeline it goes through once.
"""

from functools import partial
from typing import Any

from llvmlite import binding
from numba.core.compiler import Compiler

_ENVIRONMENT = "_ZN08NumbaEnv"


class InnerCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        # If Numba renames this method, it compiles as usual: more slowly, to the same code.
        library._optimize_final_module = partial(_leave_to_callers, library)
        self.state.library = library
        return super().compile_extra(function)


def _leave_to_callers(library: Any) -> None:
    """Keep the code for linking, and leave only the variables that Numba sets after compiling."""
    whole = library._shared_module = library._final_module
    for function in whole.functions:
        if not function.is_declaration and function.linkage == binding.Linkage.external:
            function.linkage = "linkonce_odr"
    variables = [each for each in whole.global_variables if each.name.startswith(_ENVIRONMENT)]
    library._final_module = binding.parse_assembly("\n".join(map(str, variables)))
    library._final_module.triple = whole.triple
    library._final_module.data_layout = whole.data_layout
