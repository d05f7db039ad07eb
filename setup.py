"""Builds the compiled loops. They are optional: with no compiler, their Python twins run instead."""

import os
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

extensions = [
    Extension(
        f"tbbridge.native.{source.stem}",
        [source.as_posix()],
        depends=[header.as_posix() for header in sorted(source.parent.glob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030A0000")],
        extra_compile_args=[] if sys.platform == "win32" else ["-O3"],
        py_limited_api=True,
        # A wheel for others must not lack one.
        optional=os.environ.get("TBBRIDGE_REQUIRE_EXTENSION") != "1",
    )
    for source in sorted(Path("tbbridge/native").glob("*.c"))
]

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    setup()  # Free-threaded Python has no abi3, and the loops count on the GIL.
else:
    # A build serves this Python and later ones. The headers of 3.13 give calls that fail on earlier ones.
    setup(ext_modules=extensions, options={"bdist_wheel": {"py_limited_api": f"cp3{sys.version_info.minor}"}})
