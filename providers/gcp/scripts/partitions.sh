# shellcheck shell=sh
# close_partitions NAME...: closes each, and then checks that no job came just before.
close_partitions() {
    for name; do
        scontrol update PartitionName="$name" State=INACTIVE || exit
        waiting=$(squeue -a -h -p "$name" -o %i) || exit
        [ -z "$waiting" ] || refuse_for_jobs "waits for a job that has just come to partition $name"
    done
}

# reopen_partitions NAME=STATE...: skips those that are gone, or whose state someone has changed.
reopen_partitions() {
    all=$(scontrol -a -o show partition) || exit
    for each; do
        if printf '%s\n' "$all" | grep -q "^PartitionName=${each%=*} .* State=INACTIVE "; then
            scontrol update PartitionName="${each%=*}" State="${each#*=}" || exit
        fi
    done
}

# withdraw_nodes HOSTLIST: takes them out of every partition. Slurm accepts a job that names a drained
# node, and cancels it when that node is deleted. Once the node is in no partition, Slurm refuses
# such a job.
withdraw_nodes() {
    leaving=$(scontrol show hostnames "$1") && all=$(scontrol -a -o show partition) || exit
    printf '%s\n' "$all" | sed -n 's/^PartitionName=\([^ ]*\) .* Nodes=\([^ (][^ ]*\) .*/\1 \2/p' |
        while read -r name nodes; do
            members=$(scontrol show hostnames "$nodes") || exit
            staying=$(printf '%s\n' "$members" | grep -vFx -e "$leaving")
            [ "$staying" = "$members" ] ||
                scontrol update PartitionName="$name" Nodes="$(echo "$staying" | paste -s -d ,)" || exit
        done || exit
    require_unnamed "$leaving"
}

# require_unnamed NODES: one on each line.
require_unnamed() {
    named=$(squeue -a -h -t PD -o %n) || exit
    named=$(printf '%s\n' "$named" | grep . | paste -s -d ,)
    if [ -n "$named" ] && scontrol show hostnames "$named" | grep -qFx -e "$1"; then
        refuse_for_jobs "waits for a job that has just asked for a node that is to go"
    fi
}

# confirm_withdrawn HOSTLIST PARTITION...: what Slurm shows may be the work of withdraw_nodes, which a
# reload would undo. Only after a reconfigure does it show what its files say.
confirm_withdrawn() {
    hostlist=$1
    shift
    leaving=$(scontrol show hostnames "$hostlist") || exit
    # Toolkit may be restarting slurmctld just now.
    said=$(scontrol reconfigure 2>&1) || refuse "waits until Slurm takes a reconfigure: $said"
    all=$(scontrol -a -o show partition) || exit
    for name; do
        nodes=$(printf '%s\n' "$all" | sed -n "s/^PartitionName=$name .* Nodes=\([^ (][^ ]*\) .*/\1/p")
        if [ -n "$nodes" ] && scontrol show hostnames "$nodes" | grep -qFx -e "$leaving"; then
            withdraw_nodes "$hostlist"
            refuse "waits until the controller loads the deploy that takes $hostlist out of partition $name"
        fi
    done
    require_unnamed "$leaving"
}

# restore_nodes PARTITION=HOSTLIST...
restore_nodes() {
    for each; do
        scontrol update PartitionName="${each%%=*}" Nodes="${each#*=}" || exit
    done
}
