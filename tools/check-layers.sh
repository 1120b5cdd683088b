#!/bin/sh
# Fails if a file includes a header from a layer that it may not use. A layer of reconciler/ uses
# only those before it, a provider uses those up to plan and other providers, and only main.c
# knows both sides.
set -eu

grep -rnE --include='*.[ch]' '^ *# *include +"' reconciler providers | awk -F '[:"]' '
BEGIN {
    count = split("base slurm source spec plan engine report service cli", layers, " ")
    for (i = 1; i <= count; i++) {
        rank[layers[i]] = i
    }
}
$1 != "reconciler/main.c" {
    split($1, path, "/")
    used = substr($4, 1, index($4, "/") - 1)
    if (used == "" || $4 ~ /\.\.\//) {
        fault = "write the include as \"layer/file.h\""
    } else if (path[1] == "providers") {
        fault = used in rank && rank[used] > rank["plan"] ? "a provider may not use " used : ""
    } else if (!(path[2] in rank)) {
        fault = path[2] " is not a layer"
    } else {
        fault = !(used in rank) || rank[used] > rank[path[2]] ? path[2] " may not use " used : ""
    }
    if (fault != "") {
        print $1 ":" $2 ": error: " fault
        failed = 1
    }
}
END {
    exit failed
}'
