#!/bin/sh
# Prints the commit that `make bench-check` compares with: where the working tree left main or, if
# the library is the same there, the commit before the library's last change.
set -eu
cd "$(git rev-parse --show-toplevel)"
library="src csrc CMakeLists.txt"
base=$(git merge-base main HEAD 2>/dev/null || git rev-parse HEAD)
if git diff --quiet "$base" -- $library; then
    base=$(git rev-list -1 --first-parent "$base" -- $library)~
fi
git rev-parse --short --verify "$base"
