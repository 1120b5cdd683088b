# shellcheck shell=bash
# `_sconverge_syntax COMMAND` calls `_sconverge_add WORD OFFER HELP` for each flag, and for the
# OPERAND or OPERANDS; with no command, also for each command. OFFER is what completes the value.

_sconverge_add() {
    offers[$1]=$2
}

# _sconverge_offer OFFER TYPED
_sconverge_offer() {
    local how=(-W '')
    case $1 in
    files | folders)
        compopt -o filenames 2>/dev/null
        if [[ $1 == files ]]; then how=(-f); else how=(-d); fi
        ;;
    revisions)
        # Not through -W, which would expand what a branch's name holds.
        local name
        while read -r name; do
            [[ $name != "$2"* ]] || COMPREPLY+=("$(printf %q "$name")")
        done < <(git for-each-ref --format='%(refname:short)' 2>/dev/null && echo HEAD)
        return
        ;;
    programs) how=(-c) ;;
    'words '*) how=(-W "${1#words }") ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$2")
}

_sconverge() {
    local -A offers=()
    local typed=$2 command='' flag='' operands=0 ended=0 i word
    COMPREPLY=()
    _sconverge_syntax ''
    # Bash makes words of the = and : in a value, and of the = before it.
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            [[ $flag ]] || flag=part
        elif [[ $flag ]]; then
            flag=''
        elif [[ $word == -- ]]; then
            ended=$i
            break
        elif [[ $word == -* ]]; then
            [[ -z ${offers[$word]:-} ]] || flag=$word
        elif [[ -z $command && $word != help ]]; then
            command=$word offers=()
            _sconverge_syntax "$command"
        elif [[ $command ]]; then
            operands=$((operands + 1))
        fi
    done

    if ((ended)); then
        if [[ ${offers[--]+set} ]] && ((COMP_CWORD == ended + 1)); then
            _sconverge_offer programs "$typed"
        else
            _sconverge_offer files "$typed"
        fi
    elif [[ $flag ]]; then
        _sconverge_offer "${offers[$flag]:-}" "$typed"
    elif [[ $typed == -* || -z $command ]]; then
        for word in "${!offers[@]}"; do
            [[ $word != "$typed"* || ($word == -* && -z $typed) ]] || COMPREPLY+=("$word")
        done
    elif ((operands == 0)); then
        _sconverge_offer "${offers[OPERAND]:-${offers[OPERANDS]:-}}" "$typed"
    else
        _sconverge_offer "${offers[OPERANDS]:-}" "$typed"
    fi
}

complete -F _sconverge sconverge
