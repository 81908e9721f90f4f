# shellcheck shell=bash disable=SC2034,SC2154
# The builds of scripts/test, and the order of its parts. That sets source, with_itt and as_tester.

# Those in which threads hand each other data.
THREADED=(tests/system/test_{sanitizers,counts,alerts,actions,lua,outputs,rotation,record}.py
    tests/system/test_{readings,capture,triggers,socket,graphite,regions,thrift,trace,library}.py
    tests/system/test_{collectd,collectd_survival,perf_script,top,stat,many_watches}.py)
# What every whole run repeats under ASan and UBSan, besides the unit tests.
SLICE=(tests/system/test_{sanitizers,counts,capture,library}.py)

# build_kind test|asan|tsan: builds and installs in build/KIND.
build_kind() {
    local tree=$source/build/$1 flags=()
    case $1 in
    asan) flags=(CFLAGS="-O1 -g -fsanitize=address,undefined -fno-omit-frame-pointer") ;;
    # -Wtsan objects to fences, which here order memory that is shared with other processes.
    tsan) flags=(CFLAGS="-O1 -g -fsanitize=thread -Wno-tsan") ;;
    esac
    build "$source" "$tree" --enable-werror --with-collectd --with-itt="$with_itt" \
        --prefix="$tree/stage" "${flags[@]}"
    quietly make -C "$tree" -j"$(nproc)" check RUN_TESTS=
    quietly make -C "$tree" install
}

# run_pytest KIND ARGUMENT...
run_pytest() {
    "${as_tester[@]}" env PATH="$PATH" PMULUA_BUILD="$source/build/$1" PYTHONDONTWRITEBYTECODE=1 \
        /usr/bin/python3 -m pytest "${@:2}"
}

# run_some KIND ARGUMENT...: builds only what the chosen tests need.
run_some() {
    local chosen
    if [ "$1" = test ]; then
        chosen=$(run_pytest "$@" --collect-only --verbosity=-1 2>&1) || true
        if [[ $chosen == *tests/hardware/*::* ]]; then
            # In a job, where an error still ends it. Then its tests fail, and the others run.
            rig_build "$source" "$source/build/test" </dev/null &
            wait $! || say "the emulated guests could not be built"
        fi
    fi
    say "testing"
    run_pytest "$@"
}

# idly NAME COMMAND...: starts it on the CPU time that nothing else wants. The kernel may share
# time among sessions before it looks at their tasks, so it gets a session, which yields too.
idly() {
    setsid bash -euo pipefail -c "$(declare -f && declare -p source with_itt "${!RIG_@}" "${!GUEST_@}")"'
        as_tester=()
        { chrt --idle --pid 0 $$; echo 19 >/proc/self/autogroup; } 2>/dev/null || true
        "$@"' "$0" "${@:2}" </dev/null >"$logs/$1" 2>&1 &
    idlers[$1]=$!
}

# await NAME: stops its session from yielding, shows what it printed, and gives its status.
await() {
    local status=0
    { echo 0 >"/proc/${idlers[$1]}/autogroup"; } 2>/dev/null || true
    wait "${idlers[$1]}" || status=$?
    unset "idlers[$1]"
    cat "$logs/$1"
    return "$status"
}

stop_idlers() {
    local pid
    for pid in "${idlers[@]}"; do
        kill -- "-$pid" 2>/dev/null || true
    done
}

# part TITLE COMMAND...
part() {
    say "$1, at ${SECONDS} s"
    "${@:2}" || broken+=("$1")
}

# A guest's clock counts its instructions, so a wait for the CPU changes nothing in it.
build_and_test_guests() {
    rig_build "$source" "$source/build/test"
    PMULUA_PATIENCE=300 run_pytest test "$@" tests/hardware -m "not quiet"
}

build_and_test_asan() {
    build_kind asan
    run_pytest asan "$@" tests/unit
}

# Most tests wait more than they work, so the work that has no deadline runs behind them.
run_everything() {
    declare -gA idlers=()
    local logs=$source/build/test/logs broken=()
    local tally=--tally=$logs/tally
    mkdir -p "$logs"
    : >"$logs/tally"
    trap stop_idlers EXIT

    idly guests build_and_test_guests "$tally"
    idly asan build_and_test_asan "$tally"
    idly fuzzers run_pytest test "$tally" tests/fuzz
    idly lint run_pytest test "$tally" tests/lint
    idly patient run_pytest test "$tally" tests/system -m patient
    part "unit and system tests" run_pytest test "$tally" tests/unit tests/system \
        -m "not quiet and not patient" --durations=10
    part "sanitized unit tests" await asan
    part "sanitized system tests" run_pytest asan "$tally" "${SLICE[@]}" -m "not quiet"
    part "tests with no deadline" await patient
    part "fuzzers" await fuzzers
    part "linters" await lint
    part "the emulated guests" await guests
    part "tests that need a quiet machine" run_pytest test "$tally" tests/system tests/hardware -m quiet

    say "done at ${SECONDS} s"
    [ ${#broken[@]} = 0 ] || say "failed: $(printf '%s; ' "${broken[@]}")"
    # A part may break before it has counted anything.
    awk -v broken=${#broken[@]} '{ passed += $1; failed += $3; skipped += $5 } END {
        printf "%d passed, %d failed, %d skipped\n", passed, failed ? failed : broken, skipped }' "$logs/tally"
    [ ${#broken[@]} = 0 ]
}
