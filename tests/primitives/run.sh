#!/bin/sh
# Builds csrc/ and its checks with $CC, $CFLAGS and $LDFLAGS, and runs them under $RUNNER, if set.
# The fixed flags are those of CMakeLists.txt.
set -eu
cd "$(dirname "$0")/../.."
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
compile="${CC:-cc} -std=gnu11 -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math
         -Wall -Wextra -Wshadow -Werror -Icsrc ${CFLAGS:-}"

tables() {
    isa=$1 bytes=$2
    shift 2
    for itemsize in 4 8; do
        $compile "$@" -DFNN_TABLE="fnn_${isa}_$itemsize" -DFNN_VECTOR_BYTES="$bytes" \
            -DFNN_ITEMSIZE=$itemsize -c csrc/table.c -o "$build/${isa}_$itemsize.o"
    done
}

tables baseline 16
if $compile -dM -E -x c /dev/null | grep -q __x86_64__; then
    tables avx2 32 -mavx2 -mfma -mpopcnt
    tables avx512 64 -mavx2 -mfma -mpopcnt -mavx512f -mavx512dq -mavx512bw -mavx512vl
fi

for dtype in float double; do
    $compile -O1 -DFNN_REAL=$dtype tests/primitives/*.c csrc/cpu.c csrc/team.c "$build"/*.o \
        ${LDFLAGS:-} -pthread -lm -o "$build/check"
    ${RUNNER:-} "$build/check"
done

# The primitives that kernels inline, at the width that every CPU has.
for source in tests/primitives/inlined/*.c; do
    $compile -DFNN_VECTOR_BYTES=16 -DFNN_ITEMSIZE=4 "$source" ${LDFLAGS:-} -lm -o "$build/check"
    ${RUNNER:-} "$build/check"
done
