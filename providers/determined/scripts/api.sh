# shellcheck shell=sh
# The start of every script for Determined's host, after remote's common.sh. It needs:
#   RECORDS_DIR  the folder of our records
#   FILE         the path of master.yaml
#   LOGIN        the JSON body of the administrator's login request, or nothing
#   URL          the master's address
#   VERIFY       1 to check its certificate; 0 for localhost, which no certificate names
#   GUARD_PORT   1 if URL is on this host, and no certificate proves who answers there
# Secrets pass only through pipes and the shell's own printf, so `ps` never shows them.
TOKEN=

# The master and the launcher are reached directly. A proxy from http_proxy or ALL_PROXY would be
# sent the administrator's password, and would answer for a service that is down.
direct_curl() {
    curl -q --noproxy '*' -g "$@"
}

# api METHOD PATH [BODY]: prints the answer. Its exit status is 7 if there is no answer, 41 for
# HTTP 401, 53 for HTTP 503, and 1 for any other error.
api() {
    api_answer=$({
        [ "$VERIFY" = 1 ] || echo insecure
        [ -z "$TOKEN" ] || printf 'header = "Authorization: Bearer %s"\n' "$TOKEN"
        [ -z "${3:-}" ] || printf '%s\n' "$3" | sed 's/[\\"]/\\&/g; s/.*/data-binary = "&"/'
    } | direct_curl -K - -sS -m 30 -X "$1" -H 'Content-Type: application/json' \
        -w '\n%{http_code}' --url "$URL$2") || return 7
    api_code=$(printf '%s\n' "$api_answer" | tail -n 1)
    printf '%s' "${api_answer%"$api_code"}"
    case $api_code in 2??) return 0 ;; esac
    echo "HTTP $api_code" >&2
    case $api_code in
    401) return 41 ;;
    503) return 53 ;;
    *) return 1 ;;
    esac
}

# json_word KEY: a string without escapes, from the JSON on standard input.
json_word() {
    sed -n 's/.*"'"$1"'" *: *"\([^"\\]*\)".*/\1/p' | head -n 1
}

# While the master is down, any user of this host can listen on its port and answer as it would.
# Succeeds if there is a listener, and each belongs to a system account or master.yaml's owner.
port_is_trusted() {
    guarded_port=$(printf '%s\n' "$URL" | sed -n 's|^[a-zA-Z]*://[^/]*:\([0-9]*\)\(/.*\)*$|\1|p')
    cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
        awk -v port="${guarded_port:-80}" -v owner="$(stat -L -c %u "$FILE")" '
            BEGIN { ending = sprintf(":%04X$", port) }
            $4 == "0A" && $2 ~ ending { if ($8 < 1000 || $8 == owner) trusted++; else others++ }
            END { exit !trusted || others }'
}

# Sets TOKEN. If it fails, LOGIN_ANSWER has the cause.
log_in() {
    TOKEN=
    LOGIN_ANSWER="no login is sent, as the listener at $URL is not of a system account or of master.yaml's owner"
    [ "$GUARD_PORT" = 0 ] || port_is_trusted || return
    LOGIN_ANSWER=$(api POST /api/v1/auth/login "$LOGIN" 2>&1) || return
    TOKEN=$(printf '%s\n' "$LOGIN_ANSWER" | json_word token)
    LOGIN_ANSWER="its answer has no token"
    [ -n "$TOKEN" ]
}

# login_failure STATUS: reports a failed log_in as a section. log_in cannot be a section itself,
# because a section runs in a subshell, which would lose TOKEN.
login_failure() {
    printf '%s\n' "$LOGIN_ANSWER"
    return "$1"
}

log_out() {
    api POST /api/v1/auth/logout >/dev/null 2>&1
    TOKEN=
}

# Records which cluster manages this master. Call it before any change.
claim_records() {
    mkdir -p "$RECORDS_DIR" && chmod 700 "$RECORDS_DIR" || exit
    [ -e "$RECORDS_DIR/cluster" ] || printf '1 %s\n' "$CLUSTER" | put_file "$RECORDS_DIR/cluster" || exit
}
