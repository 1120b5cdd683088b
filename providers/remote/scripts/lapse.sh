#!/bin/sh
# lapse.sh RESERVATION EPOCH_SECONDS
#
# Runs detached, and deletes the reservation at that time. Slurm cannot make one expire before it has
# begun, so one that is weeks away would go on keeping jobs off its nodes long after sconverge has
# stopped. While sconverge runs, it replaces the reservation in good time, and this then ends.
export LC_ALL=C
turns=0
while [ -e "${SLURM_CONF:-/}" ]; do
    if [ "$(date +%s)" -ge "$2" ]; then
        scontrol delete ReservationName="$1" && exit
    fi
    turns=$((turns + 1))
    if [ $((turns % 60)) = 0 ]; then
        scontrol -a show reservation "$1" 2>&1 | grep -qE 'not found|^No reservations' && exit
    fi
    sleep 5
done
