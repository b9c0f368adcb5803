from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import fastnn

include = [fastnn.get_include()]
learners = Extension("downstream.learners", ["downstream/learners.pyx"], include_dirs=include)
spins = Extension("downstream.spins", ["downstream/spins.c"], include_dirs=include)

# Cython looks for fastnn/capi.pxd on sys.path, where an editable install may not put it.
above_fastnn = str(Path(fastnn.__file__).parents[1])
setup(ext_modules=[*cythonize(learners, include_path=[above_fastnn], build_dir="build"), spins])
