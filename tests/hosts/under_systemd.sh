#!/bin/sh
# Runs in the virtual machine of test_systemd.py, and prints each finding as "@NAME VALUE".
# shellcheck disable=SC2016
export PATH=/usr/bin HOME=/tmp/home
as_user='/usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups env XDG_RUNTIME_DIR=/run/user/1000'

mechanisms() {
    grep -oE '"mechanism": ?"(cgroup|sampled|rlimit)"' "$1" | cut -d'"' -f4 | xargs
}

# launch NAME ARGUMENT...: the status, what the worker printed, and the mechanisms of its limits.
launch() {
    name=$1
    shift
    output=$(cloche run --record record.json "$@" 2>errors)
    echo "@$name $? $(echo "$output" | xargs) $(mechanisms record.json)"
    cat errors
}

try_limits() {
    cd "$(mktemp -d)" || exit
    launch "$1.place" --profile=trusted --memory=64M -- cat /proc/self/cgroup
    launch "$1.heap" --memory=32M -- dd if=/dev/zero of=/dev/null bs=48M count=1
    [ "$1" = login ] || [ "$1" = service ] || return 0
    launch "$1.fits" --memory=32M -- dd if=/dev/zero of=/tmp/file bs=1M count=16
    launch "$1.files" --memory=32M -- dd if=/dev/zero of=/tmp/file bs=1M count=48
    launch "$1.pids" --profile=trusted --pids=4 -- sh -c 'for i in 1 2 3 4; do sleep 99 >&- 2>&- & echo $i; done'
    launch "$1.time" --cpu-time=500ms -- sh -c 'while :; do :; done'
}

switches() {
    cat /proc/[0-9]*/status | awk '/^Name/ { ours = $2 ~ /cloche/ } ours && /ctxt/ { sum += $2 } END { print sum }'
}

try_batch() {
    job='grep -c " /dev/shm " /proc/self/mountinfo; dd if=/dev/zero of=/tmp/file bs=1M count=$0'
    for size in 20 20 20 20 20 20 20 20 48 20; do
        printf '{"program": "sh", "args": ["-c", "%s", "%s"], "memory": "32M"}\n' "$(echo "$job" | sed 's/"/\\"/g')" $size
    done >jobs.jsonl
    cloche batch -j1 jobs.jsonl --out out
    echo "@batch.reasons $(grep -oE '"reason": ?"[a-z]+"' out/results.jsonl | cut -d'"' -f4 | xargs)"
    echo "@batch.cgroups $(grep -c '"cgroup"' out/results.jsonl)"
    echo "@batch.copies $(grep -rx 2 out/logs | wc -l)"
}

try_idling() {
    cloche start idle --memory=64M --cpu-time=1h
    cloche exec idle --detach -- sleep 600
    sleep 3
    before=$(switches)
    sleep 2
    echo "@idle.wakes $(($(switches) - before))"
    cloche stop idle
}

case ${1:-} in
'')
    mkdir -p /run/user/1000 $HOME
    chown 1000:1000 /run/user/1000 $HOME
    chmod 700 /run/user/1000
    systemctl start user@1000.service
    system='systemd-run --quiet --wait --pipe -p DefaultDependencies=no'
    # What logind makes for a login.
    login='systemd-run --quiet --scope --slice=user-1000.slice'
    # shellcheck disable=SC2086
    {
        $login --unit=session-1 $as_user "$0" login
        $login --unit=session-2 -p TasksMax=40 $as_user "$0" narrow
        $as_user systemd-run --user --quiet --scope --unit=terminal "$0" terminal
        $as_user systemd-run --user --quiet --wait --pipe --unit=own -p Delegate=yes "$0" own
        $system --unit=service -p User=1000 -p Delegate=yes "$0" service
        $system --unit=plain "$0" plain
    } </dev/null 2>&1 | cat
    echo "@left $(find /sys/fs/cgroup -name 'cloche-*' | tr '\n' ' ')"
    echo "@done"
    reboot -f
    ;;
login)
    try_limits login
    try_batch
    try_idling
    ;;
*) try_limits "$1" ;;
esac
