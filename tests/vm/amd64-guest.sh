#!/usr/bin/env bash
# Runs inside the guest of amd64.sh, which has two CPUs at its first boot and eight at its second.
# It changes the whole system.
# shellcheck disable=SC2317,SC2016 # check calls the functions; jq has variables of its own
set -uo pipefail
[[ $0 == /opt/test/amd64-guest.sh ]] || exit 2
cd /
# shellcheck source=tests/vm/checks.sh
. /opt/test/checks.sh
# shellcheck source=tests/vm/amd64-tools.sh
. /opt/test/amd64-tools.sh
# shellcheck source=tests/vm/amd64-answers.sh
. /opt/test/amd64-answers.sh
# shellcheck source=tests/vm/amd64-cpus.sh
. /opt/test/amd64-cpus.sh
# shellcheck source=tests/vm/amd64-clock.sh
. /opt/test/amd64-clock.sh

installs() {
    dpkg -i /opt/test/ringside.deb && systemctl is-active ringsided && systemctl is-enabled ringsided &&
        ! systemctl is-enabled ringside-prometheus.timer &&
        useradd -m -K HOME_MODE=0700 -G ringside member && useradd -m outsider &&
        install -o member /opt/test/{jit,locks,p_atomic,sleeper,split,split.debug,stripped,switcher} $home
}

is_confined() {
    local pid
    pid=$(property ringsided MainPID)
    grep -E '^(Uid|Cap|NoNew|Seccomp)' "/proc/$pid/status"
    [[ $(</proc/sys/kernel/perf_event_paranoid) == 3 && $(stat -c %U "/proc/$pid/") == ringside ]] &&
        grep -qx 'Seccomp:.2' "/proc/$pid/status" && [[ $(grep -c : "/proc/$pid/net/dev") == 1 ]] &&
        refused 'Read-only' nsenter -t "$pid" -m touch /etc/x && refused 'Read-only' nsenter -t "$pid" -m touch /home/x
}

names_quota() {
    ringside run --name throttled -- /opt/test/throttle.sh "$home/split" 0.5 &&
        holds 'any(.rows[0].causes[]; .kind == "throttled" and .lost_ns > 5e8)' explain --run throttled
}

is_healthy() {
    holds '[.rows[] | select(.check | IN("daemon", "samples", "scheduler")) | .ok] == [true, true, true]' status &&
        logged info 'recording to' && [[ $(property ringsided StatusText) == "recording to $store" ]]
}

member_records() {
    as member ringside run --name split -- $home/split 2 && holds "$is_split" top --run split &&
        holds ".rows[0].uid == $(id -u member)" runs --run split &&
        as member ringside start window && as member ringside stop window
}

switches_agree() {
    local tid voluntary involuntary
    read -r _ tid voluntary involuntary _ < <(as member ringside run -- $home/switcher 2 | grep ^sleeper)
    holds ".rows[0] | (.switches - $voluntary - $involuntary | fabs) <= 5 and .switches > 20" \
        sched --run last --tid "$tid"
}

outsider_is_refused() {
    refused 'no permission' as outsider ringside top --store $store &&
        refused "group" as outsider ringside top &&
        refused 'ermission' as outsider ringside start theirs --store $store &&
        refused 'Permission denied' as outsider ls $store
}

member_cannot_write() {
    local segment
    segment=$(find $store -name '*.seg' -print -quit)
    refused 'Permission denied' as member rm -f "$segment" && refused 'Permission denied' as member truncate -s 0 "$segment"
}

reloads() {
    local pid config=/etc/ringside/ringsided.conf
    pid=$(property ringsided MainPID)
    printf 'max_size = 100M\nsync_interval = 2s\n' >>$config
    systemctl reload ringsided && eventually holds '[.rows[].budget_bytes // empty] == [104857600]' status || return
    echo 'freq = often' >>$config
    ! systemctl reload ringsided && logged err often && sed -i '$d' $config &&
        [[ $(property ringsided MainPID) == "$pid" ]]
}

has_other_daemon() {
    systemctl is-active ringsided && [[ $(property ringsided MainPID) != "$1" ]]
}

comes_back_after() {
    local pid
    pid=$(property ringsided MainPID)
    kill "-$1" "$pid" && eventually has_other_daemon "$pid" && holds "$is_split" top --run split
}

watchdog_works() {
    local pid
    override ringsided.service '[Service]' WatchdogSec=6s WatchdogSignal=SIGKILL && systemctl restart ringsided || return
    pid=$(property ringsided MainPID)
    sleep 9
    [[ $(property ringsided MainPID) == "$pid" ]] && comes_back_after STOP && logged err 'Watchdog timeout'
}

timers_fire() {
    mkdir -p /etc/ringside/collect
    echo "COMMAND=$home/split 1" >/etc/ringside/collect/nightly.conf
    override ringside-collect@nightly.timer '[Timer]' OnCalendar= 'OnCalendar=*:*:0/15'
    systemctl start ringside-collect@nightly.timer ringside-prometheus.timer &&
        eventually holds 'any(.rows[]; .name == "nightly")' runs && systemctl stop ringside-collect@nightly.timer &&
        eventually holds '.rows[0] | .state == "finished" and .exit_code == 0' runs --run nightly &&
        holds "$is_split" top --run nightly &&
        eventually as outsider grep -x 'ringside_daemon_up 1' /var/lib/prometheus/node-exporter/ringside.prom &&
        grep ^ringside_cpu_switches_per_second /var/lib/prometheus/node-exporter/ringside.prom
}

compacts() {
    eventually compgen -G "$store/rollups/minutes-*[0-9]" && eventually compgen -G "$store/runs/*.bundle" &&
        ! journalctl -u ringsided | grep 'compact'
}

upgrades() {
    local pid
    pid=$(property ringsided MainPID)
    systemctl enable ringside-prometheus.timer && dpkg -i /opt/test/ringside.deb && has_other_daemon "$pid" &&
        systemctl is-active ringside-prometheus.timer && grep -q '^max_size = 100M' /etc/ringside/ringsided.conf &&
        systemctl disable --now ringside-prometheus.timer
}

shares_what_root_recorded() {
    systemctl stop ringsided && ringside run --name alone -- $home/split 1 && systemctl start ringsided &&
        holds "$is_split" top --run alone
}

# faults_with NAME CAPABILITY...: what a daemon with a new store gets wrong. It is to name a process of the member's that
# is older than itself, in a folder that only the member can enter, and the kernel's functions.
faults_with() {
    local folder=/var/lib/ringside-$1
    install -d -o ringside -g ringside -m 2750 "$folder"
    override ringsided.service '[Service]' AmbientCapabilities= CapabilityBoundingSet= "AmbientCapabilities=${*:2}" \
        "CapabilityBoundingSet=${*:2}" "Environment=RINGSIDE_STORE=$folder" "ReadWritePaths=$folder" Restart=no
    systemctl restart ringsided 2>/dev/null || echo start
    systemctl is-active -q ringsided || return 0
    dd if=/dev/urandom of=/dev/null bs=1M count=20 status=none && sleep 1
    holds 'any(.rows[]; .function == "burn_seventy")' top --pid "$elder" --store "$folder" >&2 || echo user
    holds 'any(.rows[]; .function == "vfs_read")' top --comm dd --store "$folder" >&2 || echo kernel
}

# lacks CAPABILITY FAULT. Nothing that might stand in for it helps.
lacks() {
    [[ $(faults_with "$1" "${capabilities[@]/$1/}" CAP_BPF CAP_PERFMON) == "$2" ]]
}

suffices() {
    [[ -z $(faults_with "$@") ]]
}

check_capabilities() {
    read -ra capabilities < <(sed -n 's/^AmbientCapabilities=//p' /lib/systemd/system/ringsided.service)
    setpriv --reuid member $home/split 1000 &
    elder=$!
    check "its capabilities suffice" suffices all "${capabilities[@]}"
    local -A faults=([CAP_SYS_ADMIN]=start [CAP_SYS_PTRACE]=user [CAP_DAC_READ_SEARCH]=user [CAP_SYSLOG]=kernel)
    for capability in "${capabilities[@]}"; do
        check "it needs $capability" lacks "$capability" "${faults[$capability]-some}"
    done
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    check "with perf_event_paranoid 2, it does without CAP_SYS_ADMIN" \
        suffices paranoid2 "${capabilities[@]/CAP_SYS_ADMIN/}" CAP_PERFMON CAP_BPF CAP_CHECKPOINT_RESTORE
    kill $elder
}

restores_unit() {
    override ringsided.service && systemctl restart ringsided
}

# Emulated, a new daemon may lose events, so the gaps need only stay the same.
describe_before_cut() {
    as member ringside top --run before-cut --json | jq -c '.quality.gaps, [.rows[].self_ns]' &&
        as member ringside sched --run before-cut --json | jq -c '.quality.gaps, .rows'
}

# What was recorded more than sync_interval before the cut must survive, and the test itself syncs only its own files.
prepare_for_cut() {
    mark before-cut && as member ringside run --name before-cut -- $home/switcher 1 &&
        describe_before_cut >/opt/test/booted && sync /opt/test/booted /opt/test "$marks" || return
    as member ringside run --name during-cut -- $home/switcher 1000 >/dev/null 2>&1 &
    eventually holds '.rows[0].name == "during-cut"' runs && sleep 6
}

survived_cut() {
    systemctl is-active ringsided && holds "$is_split" top --run split &&
        describe_before_cut | diff /opt/test/booted - &&
        holds 'any(.rows[]; .function | test("spin"))' top --run before-cut &&
        holds 'any(.rows[]; .comm == "sleeper" and .switches > 10)' sched --run before-cut &&
        holds '.rows[0].state == "cut short"' runs --run during-cut &&
        holds 'any(.rows[]; .comm == "sleeper" and .switches > 10)' sched --run during-cut
}

spans_both_boots() {
    holds '[.quality.gaps[].reason] | index("not recorded")' sched --by cpu &&
        as member ringside events --type exec --json | jq -se '[.[].time_ns // empty] | length > 0 and . == sort'
}

purges() {
    dpkg --purge ringside && ! systemctl is-active ringsided && [[ ! -e /etc/ringside/ringsided.conf && -d $store/cpu0000 ]]
}

first_boot() {
    check "the package installs, and starts the service" installs
    check "the daemon is its own user, in a sandbox" is_confined
    check "it records samples and switches, and says so" is_healthy
    check "a member of the group records and queries" member_records
    check "switches agree with getrusage" switches_agree
    check_answers
    check "a quota of cgroup version 2 is named as the cause" names_quota
    check "another user is refused" outsider_is_refused
    check "a member cannot change the store" member_cannot_write
    check "reload takes a good config, and fails on a bad one" reloads
    check "a killed daemon comes back" comes_back_after KILL
    check "the watchdog spares a working daemon, and replaces a stuck one" watchdog_works
    check "the timers fire" timers_fire
    check "the service compacts its store" compacts
    check "an upgrade restarts the service, and keeps the config and the timers" upgrades
    check "the group reads what root recorded without the service" shares_what_root_recorded
    check_capabilities
    check "the service restarts" restores_unit
    check_clock_steps
    check "a run is recorded before the power cut" prepare_for_cut
    finish
    echo "cut the power"
    sleep infinity
}

second_boot() {
    check "the service starts at boot, and the store has survived the power cut" survived_cut
    check "one query spans both boots" spans_both_boots
    check "recording goes on" member_records
    check_dates
    check_cpus
    check "purging keeps the recordings" purges
    finish
}

if [[ -e /opt/test/booted ]]; then second_boot; else first_boot; fi
