# shellcheck shell=sh
# What every test's script begins with. It runs under dash on the host, and busybox in a guest.
set -e

# worker NAME: a workload on the test's CPU that waits for commands. Its pid goes into NAME.pid.
worker() {
    mkfifo "$1.in" "$1.out"
    workload <>"$1.in" 1<>"$1.out" &
    echo $! >"$1.pid"
    hear "$1"
    # Each kind of work once, so that none of it is new when it is counted.
    tell "$1" "name $TAG$1 + pin $CPU + mix 1 100 1 + faults 1"
}

# begin NAME COMMAND...
begin() {
    name=$1
    shift
    echo "$*" >"$name.in"
}

# hear NAME: waits for its answer, which goes into NAME.said.
hear() {
    read -r answer <"$1.out"
    echo "$answer" >"$1.said"
}

tell() {
    begin "$@"
    hear "$1"
}

# await COMMAND...: until it succeeds, while pmulua lives.
await() {
    until "$@"; do
        kill -0 "$monitor"
        sleep 0.01
    done
}

# start NAME: runs NAME.lua, and returns once its counters are open. Messages go into NAME.log.
start() {
    : >"$1.log"
    pmulua "$1.lua" 2>"$1.log" &
    monitor=$!
    await grep -q 'pmulua: watching' "$1.log"
}

stop() {
    kill "$monitor"
    wait "$monitor"
}
